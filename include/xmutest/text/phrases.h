#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xmutest/text/words.h"

namespace xmutest {

/// Finds phrases in a post, in any script. Matching ignores case, Unicode normalization form, whitespace and
/// punctuation, and a match never starts or ends inside a sequence of letters. Each search is linear in the post's
/// length.
class PhraseMatcher {
 public:
  explicit PhraseMatcher(std::string_view post);

  /// Sets `mask[i]` to 1 for each word i that overlaps an occurrence of `phrase`. Returns whether `phrase` occurs.
  bool mask_matches(std::string_view phrase, Mask& mask) const;

 private:
  /// A text as a sequence of case-folded terms, with a space before and after each.
  struct NormalizedText {
    NormalizedText(std::string_view text, bool keep_punctuation);

    std::string terms = " ";
    /// For each byte of `terms`, the index of its source word.
    std::vector<uint32_t> word_indices{0};
  };

  NormalizedText text_without_punctuation_;
  /// Used for phrases that consist only of punctuation.
  NormalizedText text_with_punctuation_;
};

}  // namespace xmutest
