#include "xmutest/explain/perturbation.h"

#include <utility>

namespace xmutest {

Mask invert_mask(Mask mask) {
  for (uint8_t& value : mask) value = value == 0 ? 1 : 0;
  return mask;
}

void Perturber::enqueue(const WordSequence& post, const Mask& keep_mask, Callback callback) {
  constexpr size_t kMaxBatchWords = 20'000;
  WordSequence& perturbed_post = perturbed_posts_.emplace_back();
  for (size_t i = 0; i < post.size(); ++i) {
    if (keep_mask[i] != 0 || perturbation_mode_ == PerturbationMode::mask)
      perturbed_post.push_back({.text = post[i].text, .is_masked = keep_mask[i] == 0});
  }
  callbacks_.push_back(std::move(callback));
  queued_word_count_ += post.size() + 2;
  if (queued_word_count_ >= kMaxBatchWords * classifier_.get_batch_size_multiplier()) flush();
}

void Perturber::flush() {
  for (size_t i = 0; const Probabilities& probabilities : classifier_.classify(perturbed_posts_))
    callbacks_[i++](probabilities);
  perturbed_posts_.clear();
  callbacks_.clear();
  queued_word_count_ = 0;
}

}  // namespace xmutest
