#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "xmutest/inference/classifier.h"

namespace xmutest {

/// How a word is hidden from a model.
enum class PerturbationMode : uint8_t { mask, erase };
inline const std::vector<std::string> kPerturbationModeNames{"mask", "delete"};

Mask invert_mask(Mask mask);

/// Classifies any number of perturbed posts in large batches, with bounded memory.
class Perturber {
 public:
  using Callback = std::function<void(const Probabilities&)>;

  Perturber(Classifier& classifier, PerturbationMode perturbation_mode)
      : classifier_(classifier), perturbation_mode_(perturbation_mode) {}

  /// Enqueues `post` with the words outside `keep_mask` hidden. `callback` receives its probabilities during this call
  /// or a later one, at the latest in `flush`. Callbacks run in the order of enqueueing.
  void enqueue(const WordSequence& post, const Mask& keep_mask, Callback callback);
  void flush();

 private:
  Classifier& classifier_;
  PerturbationMode perturbation_mode_;
  std::vector<WordSequence> perturbed_posts_;
  std::vector<Callback> callbacks_;
  size_t queued_word_count_ = 0;
};

}  // namespace xmutest
