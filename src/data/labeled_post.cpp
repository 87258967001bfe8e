#include "xmutest/data/labeled_post.h"

#include <algorithm>

namespace xmutest {

Mask LabeledPost::get_rationale_mask() const {
  Mask mask(rationale_targets.size());
  std::ranges::transform(rationale_targets, mask.begin(), [](float soft_label) { return soft_label >= 0.5F; });
  return mask;
}

std::vector<LabeledPost> augment_with_masking(std::span<const LabeledPost> posts, size_t benign_index, Random rng) {
  std::vector<LabeledPost> augmented_posts;
  for (const LabeledPost& post : posts) {
    if (!post.has_harmful_rationale(benign_index)) continue;
    const Mask mask = post.get_rationale_mask();
    LabeledPost rationale_removed_post{.words = post.words, .label = benign_index};
    LabeledPost rationale_only_post = post;
    for (size_t word = 0; word < mask.size(); ++word)
      (mask[word] != 0 ? rationale_removed_post : rationale_only_post).words[word].is_masked = true;
    augmented_posts.push_back(std::move(rationale_removed_post));
    if (count_nonzero(mask) < mask.size()) augmented_posts.push_back(std::move(rationale_only_post));
  }
  const size_t pattern_count = augmented_posts.size();
  for (const LabeledPost& post : posts) {
    if (post.label != benign_index || pattern_count == 0) continue;
    LabeledPost masked_post{.words = post.words, .label = benign_index};
    const WordSequence& pattern = augmented_posts[rng.next() % pattern_count].words;
    for (size_t i = 0; Word& word : masked_post.words)
      word.is_masked = pattern[i++ * pattern.size() / post.words.size()].is_masked;
    augmented_posts.push_back(std::move(masked_post));
  }
  return augmented_posts;
}

}  // namespace xmutest
