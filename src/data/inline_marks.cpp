#include "inline_marks.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "cells.h"

namespace xmutest {
namespace {

bool is_punctuation(char c) {
  return std::ispunct(static_cast<unsigned char>(c)) != 0;
}

int to_lower(char c) {
  return std::tolower(static_cast<unsigned char>(c));
}

/// Aligns a cell with its post, byte by byte, and tracks the markers that the cell adds.
class MarkerScanner {
 public:
  MarkerScanner(std::string_view cell, std::string_view post_text)
      : remaining_text_(cell),
        has_tags_(cell.contains("</")),
        // Emoticons and censored words make these unreliable as markers in a post that has them.
        allows_parentheses_(post_text.find_first_of("()") == std::string_view::npos),
        allows_asterisks_(!post_text.contains('*')) {}

  /// Consumes the cell up to and including `expected_byte`, the post's next byte, and sets `is_marked` if it is inside
  /// markers. Returns false if the cell has other text there.
  bool match_byte(char expected_byte, uint8_t& is_marked) {
    while (remaining_text_.empty() || to_lower(remaining_text_.front()) != to_lower(expected_byte)) {
      if (consume_marker() || consume_if([](char c) { return c == ' '; })) continue;
      if (is_punctuation(expected_byte)) return true;
      if (!consume_if(is_punctuation)) return false;
    }
    remaining_text_.remove_prefix(1);
    if (marker_depth_ > 0 || is_emphasized_) is_marked = 1;
    return true;
  }

  /// Consumes the text after the post's last byte. Returns false if it has more than markers and punctuation.
  bool match_end() {
    while (consume_marker() || consume_if([](char c) { return c == ' ' || is_punctuation(c); })) {
    }
    return remaining_text_.empty();
  }

  [[nodiscard]] bool has_markers() const { return has_markers_; }
  [[nodiscard]] bool is_balanced() const {
    return marker_depth_ == 0 && !is_emphasized_ && !has_unmatched_closing_marker_;
  }

 private:
  bool consume_if(bool (*predicate)(char)) {
    if (remaining_text_.empty() || !predicate(remaining_text_.front())) return false;
    remaining_text_.remove_prefix(1);
    return true;
  }

  bool consume_marker() {
    if (remaining_text_.empty()) return false;
    const char c = remaining_text_.front();
    size_t length = 1;
    if (c == '<' && has_tags_) {
      length = std::min(remaining_text_.find('>'), remaining_text_.size() - 1) + 1;
      marker_depth_ += remaining_text_.starts_with("</") ? -1 : 1;
    } else if (c == '*' && allows_asterisks_) {
      length = std::min(remaining_text_.find_first_not_of('*'), remaining_text_.size());
      is_emphasized_ = !is_emphasized_;
    } else if (c == '[' || c == '{' || c == '<' || (c == '(' && allows_parentheses_)) {
      ++marker_depth_;
    } else if (c == ']' || c == '}' || c == '>' || (c == ')' && allows_parentheses_)) {
      --marker_depth_;
    } else {
      return false;
    }
    remaining_text_.remove_prefix(length);
    has_unmatched_closing_marker_ = has_unmatched_closing_marker_ || marker_depth_ < 0;
    has_markers_ = true;
    return true;
  }

  std::string_view remaining_text_;
  bool has_tags_;
  bool allows_parentheses_;
  bool allows_asterisks_;
  int marker_depth_ = 0;
  bool is_emphasized_ = false;
  bool has_markers_ = false;
  bool has_unmatched_closing_marker_ = false;
};

}  // namespace

std::optional<InlineMarks> parse_inline_marks(std::string_view cell, std::string_view post_text) {
  const std::string normalized_cell = normalize_whitespace(cell);
  if (normalized_cell.empty()) return std::nullopt;
  MarkerScanner scanner(normalized_cell, post_text);
  Mask mask;
  for (const std::string_view word : split_words(post_text)) {
    uint8_t& is_marked = mask.emplace_back(0);
    if (!std::ranges::all_of(word, [&](char c) { return scanner.match_byte(c, is_marked); })) return std::nullopt;
  }
  if (!scanner.match_end()) return std::nullopt;
  return InlineMarks{
      .mask = std::move(mask), .has_markers = scanner.has_markers(), .is_balanced = scanner.is_balanced()};
}

bool is_unmarked_copy(std::string_view cell, std::string_view post_text) {
  const auto inline_marks = parse_inline_marks(cell, post_text);
  return inline_marks && !inline_marks->has_markers;
}

void InlineMarkVote::add_cell(std::string_view cell, std::string_view post_text) {
  constexpr size_t kMaxVoteCount = 100;
  if (is_closed_) return;
  if (const auto numbers = parse_numbers(cell); numbers && numbers->size() <= 1) return;  // No rationale.
  const auto inline_marks = parse_inline_marks(cell, post_text);
  if (!inline_marks) {
    ++non_inline_count_;
  } else if (inline_marks->has_markers &&
             (!inline_marks->is_balanced || count_nonzero(inline_marks->mask) < inline_marks->mask.size())) {
    ++inline_count_;
  }
  is_closed_ = inline_count_ + non_inline_count_ >= kMaxVoteCount;
}

}  // namespace xmutest
