#pragma once

#include <array>
#include <span>
#include <vector>

#include "xmutest/explain/perturbation.h"

namespace xmutest {

/// The percentages of top-scored words over which AOPC is averaged.
inline constexpr std::array kAopcPercentages{1U, 5U, 10U, 20U, 50U};

struct PostWithRationale {
  WordSequence words;
  Mask rationale;
  /// Empty if the method gives no scores.
  WordScores scores;
};

/// The class probabilities of a post and of its perturbations.
struct Faithfulness {
  struct PerturbedOutputs {
    Probabilities rationale_removed;
    Probabilities rationale_only;
  };

  Probabilities full_input_probabilities;
  PerturbedOutputs rationale_outputs;
  /// One for each of `kAopcPercentages`, if the post has scores.
  std::vector<PerturbedOutputs> aopc_outputs;

  /// The drop in the predicted class's probability when the rationale is removed (Eq. 12). Higher is better.
  [[nodiscard]] double compute_comprehensiveness(const PerturbedOutputs& outputs) const {
    return compute_probability_drop(outputs.rationale_removed);
  }
  /// The drop in that probability when only the rationale is kept (Eq. 13). Lower is better.
  [[nodiscard]] double compute_sufficiency(const PerturbedOutputs& outputs) const {
    return compute_probability_drop(outputs.rationale_only);
  }

 private:
  [[nodiscard]] double compute_probability_drop(const Probabilities& perturbed_probabilities) const {
    return full_input_probabilities[argmax(full_input_probabilities)] -
           perturbed_probabilities[argmax(full_input_probabilities)];
  }
};

/// Enqueues `post` with `rationale_mask` removed and with only `rationale_mask` kept. `outputs` is valid after
/// `perturber.flush()`.
void enqueue_faithfulness_queries(Perturber& perturber, const WordSequence& post, const Mask& rationale_mask,
                                  Faithfulness::PerturbedOutputs& outputs);

std::vector<Faithfulness> compute_faithfulness(Classifier& classifier, std::span<const PostWithRationale> posts,
                                               PerturbationMode perturbation_mode);

}  // namespace xmutest
