#pragma once

#include <optional>
#include <span>
#include <vector>

#include "xmutest/text/words.h"
#include "xmutest/util/random.h"

namespace xmutest {

struct LabeledPost {
  WordSequence words;
  size_t label = 0;
  /// One soft rationale label per word, in [0, 1]. May be empty.
  std::vector<float> rationale_targets;

  /// Returns `target >= 0.5` for each word.
  [[nodiscard]] Mask get_rationale_mask() const;
  /// Whether the post has a non-empty rationale and its label is not `benign_index`.
  [[nodiscard]] bool has_harmful_rationale(std::optional<size_t> benign_index) const {
    return label != benign_index && count_nonzero(get_rationale_mask()) > 0;
  }
};

/// Returns masked copies of `posts` that train a model to depend on the rationales. A harmful post is labeled benign
/// with its rationale masked, and keeps its label with all other words masked. Each benign post gets a copy with one of
/// those mask patterns, so that the pattern alone does not predict the label.
std::vector<LabeledPost> augment_with_masking(std::span<const LabeledPost> posts, size_t benign_index, Random rng);

}  // namespace xmutest
