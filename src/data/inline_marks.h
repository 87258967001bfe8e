#pragma once

#include <optional>
#include <string_view>

#include "xmutest/text/words.h"

// Rationales written as a copy of the post with markers around the words: "what a [silly] old <b>fool</b>".
namespace xmutest {

struct InlineMarks {
  Mask mask;
  bool has_markers = false;
  /// Whether each opening marker has a closing one, and the reverse.
  bool is_balanced = true;
};

/// Returns nullopt unless `cell` equals `post_text`, ignoring markers, spacing, and ASCII case and punctuation.
std::optional<InlineMarks> parse_inline_marks(std::string_view cell, std::string_view post_text);

/// Decides by majority whether a column uses inline marks. If it does, an unmarked copy of a post marks no word;
/// otherwise such a copy is a phrase that marks every word.
class InlineMarkVote {
 public:
  void add_cell(std::string_view cell, std::string_view post_text);
  /// Makes `add_cell` a no-op.
  void close() { is_closed_ = true; }

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] bool is_inline() const { return inline_count_ > non_inline_count_; }

 private:
  size_t inline_count_ = 0;
  size_t non_inline_count_ = 0;
  bool is_closed_ = false;
};

/// Whether `cell` is `post_text` with no markers.
bool is_unmarked_copy(std::string_view cell, std::string_view post_text);

}  // namespace xmutest
