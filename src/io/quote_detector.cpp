#include "quote_detector.h"

#include <algorithm>

namespace xmutest {
namespace {

/// The bytes over which votes are summed. It exceeds the size limit of a post.
constexpr size_t kWindowBytes = 1U << 20U;

bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

}  // namespace

size_t QuoteDetector::find_cell_end(std::string_view text, size_t offset) const {
  while (offset < text.size() && text[offset] != separator_ && !is_line_end(text[offset])) ++offset;
  return offset;
}

bool QuoteDetector::has_complete_rows(std::string_view text, size_t length, size_t column) const {
  const size_t min_cell_count = std::min(column_count_, column + 2);
  for (size_t start = 0; start < length || column > 0;) {
    const size_t end = find_cell_end(text, start);
    if (end < text.size() && !is_line_end(text[end])) {
      if (++column >= column_count_) return false;
    } else {
      const bool is_empty_line = column == 0 && end == start;
      if (!is_empty_line && column + 1 < min_cell_count) return false;
      column = 0;
    }
    start = end + 1;
  }
  return true;
}

QuoteDetector::Evidence QuoteDetector::inspect_cell(std::string_view text, size_t column) const {
  size_t closing_quote_offset = text.find('"', 1);
  const size_t first_inner_quote_offset = closing_quote_offset;
  while (closing_quote_offset != std::string_view::npos && text.substr(closing_quote_offset + 1).starts_with('"')) {
    closing_quote_offset = text.find('"', closing_quote_offset + 2);
  }
  if (closing_quote_offset == std::string_view::npos) return {.vote = -1};
  const size_t length = closing_quote_offset + 1;
  const size_t next_offset = std::min(text.find_first_not_of(' ', length), text.size());
  if (next_offset < text.size() && text[next_offset] != separator_ && !is_line_end(text[next_offset]))
    return {.vote = -1};
  if (find_cell_end(text, 0) >= length)
    return {.vote = closing_quote_offset == first_inner_quote_offset ? 0 : 1, .length = length};
  if (column_count_ > 1 && has_complete_rows(text, length, column)) return {.vote = -1};
  return {.vote = 1, .length = length};
}

int QuoteDetector::sum_votes(std::string_view text, size_t column) const {
  int vote_sum = 0;
  for (size_t offset = 0; offset < std::min(text.size(), kWindowBytes); ++offset) {
    offset = std::min(text.find_first_not_of(' ', offset), text.size());
    if (text.substr(offset).starts_with('"')) {
      const Evidence evidence = inspect_cell(text.substr(offset), column);
      vote_sum += evidence.vote;
      offset += evidence.length;
    }
    offset = find_cell_end(text, offset);
    column = offset < text.size() && !is_line_end(text[offset]) ? column + 1 : 0;
  }
  return vote_sum;
}

bool QuoteDetector::opens_quoted_cell(Scanner& scanner, size_t column) {
  if (mode_ == Mode::quoted || mode_ == Mode::unquoted) return mode_ == Mode::quoted;
  // Twice the window, so that a cell that starts in the window also ends in `text`.
  const std::string_view text = scanner.peek_bytes(2 * kWindowBytes);
  const int vote = inspect_cell(text, column).vote;
  if (mode_ == Mode::undecided && vote == 0) return true;
  const int vote_sum = sum_votes(text, column);
  if (vote_sum < 0) {
    mode_ = Mode::unquoted;
  } else {
    mode_ = vote_sum == 0 && vote == 0 ? Mode::undecided : Mode::quoted;
  }
  return mode_ != Mode::unquoted;
}

}  // namespace xmutest
