#pragma once

#include <cstdint>
#include <string_view>

#include "scanner.h"

namespace xmutest {

/// Decides whether the quotes of a tab-separated file delimit cells, as pandas and spreadsheets write them, or are part
/// of the posts, as in most shared tasks. The decision holds for the rest of the file.
class QuoteDetector {
 public:
  /// With a `column_count` of 0, quotes always delimit cells.
  QuoteDetector(char separator, size_t column_count)
      : separator_(separator), column_count_(column_count), mode_(column_count == 0 ? Mode::quoted : Mode::initial) {}

  /// Whether the quote at the position of `scanner`, which starts the cell at index `column`, opens a quoted cell.
  bool opens_quoted_cell(Scanner& scanner, size_t column);

 private:
  enum class Mode : uint8_t { initial, undecided, quoted, unquoted };

  /// The evidence for quoting from one cell that starts with a quote.
  struct Evidence {
    /// 1: it escapes a quote, a separator or a line break. -1: it is invalid as a quoted cell, or would merge complete
    /// rows. 0: it is valid in both modes.
    int vote = 0;
    /// The bytes up to and including the closing quote; 0 if `vote` is -1.
    size_t length = 0;
  };

  [[nodiscard]] Evidence inspect_cell(std::string_view text, size_t column) const;
  /// Whether each line that overlaps the first `length` bytes of `text` is a row if quotes are ignored: it has
  /// `column_count_` cells, or fewer but one after `column`.
  [[nodiscard]] bool has_complete_rows(std::string_view text, size_t length, size_t column) const;
  [[nodiscard]] int sum_votes(std::string_view text, size_t column) const;
  [[nodiscard]] size_t find_cell_end(std::string_view text, size_t offset) const;

  char separator_;
  size_t column_count_;
  Mode mode_;
};

}  // namespace xmutest
