#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/data/explanation.h"
#include "xmutest/data/post.h"
#include "xmutest/explain/perturbation.h"
#include "xmutest/inference/device_options.h"
#include "xmutest/util/options.h"
#include "xmutest/util/random.h"

namespace xmutest {

/// The output of an attribution method for one post.
struct Attribution {
  /// The class probabilities of the unperturbed post.
  Probabilities probabilities;
  WordScores scores;
  WordScores distances;
  /// Empty unless the method determines the rationale length.
  Mask rationale;
  std::optional<FaithfulnessScores> faithfulness;
};

struct Explainer;

/// An attribution method. `compute_attributions` never receives a blank post.
struct AttributionMethod {
  std::string name;
  std::vector<Attribution> (*compute_attributions)(Classifier&, std::span<const WordSequence>, const Explainer&);
  /// Approximate words per call of `compute_attributions`: enough to fill the model's batches, few enough to report
  /// progress.
  size_t max_batch_words;
  size_t max_word_count = SIZE_MAX;
  /// Whether its records have `FaithfulnessScores`.
  bool has_faithfulness = false;
};

/// An attribution method with its options.
struct Explainer {
  /// The index among the choices of `--method`. If empty, only the prediction is computed.
  std::optional<size_t> method_index = 0;
  std::optional<int> top_k;
  int sample_count = 500;
  std::optional<int> step_count;
  int max_expansions = 3;
  std::optional<PerturbationMode> perturbation_mode;
  std::optional<int> seed;

  static Explainer from_name(std::string_view name);
  static Explainer make_prediction_only_explainer() { return {.method_index = std::nullopt}; }
  void register_options(Options& options);
  void register_method_option(Options& options, std::string help);
  [[nodiscard]] const AttributionMethod& get_method() const;
  /// Throws a UserError that names the post if it has more words than the method accepts.
  void check_post_length(const Post& post) const;
  /// Returns `device_options` with a precision of `auto` replaced by fp32 if the method requires it.
  [[nodiscard]] DeviceOptions resolve_precision(DeviceOptions device_options) const;
  /// Returns a generator that depends only on `seed` and the words of `post`, not on the rest of its file.
  [[nodiscard]] Random make_post_rng(const WordSequence& post) const;
  [[nodiscard]] WordScores generate_random_scores(const WordSequence& post) const;
};

/// Returns a mask of the `top_k` highest `scores`; Eq. 4 gives the default count. Ties favor the earlier word.
Mask select_top_k(std::span<const double> scores, std::optional<size_t> top_k = std::nullopt);

/// Returns one record per post, including blank posts.
std::vector<Explanation> explain_posts(Classifier& classifier, const Explainer& explainer, std::span<const Post> posts);

}  // namespace xmutest
