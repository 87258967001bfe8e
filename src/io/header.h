#pragma once

#include <functional>
#include <optional>
#include <span>

#include "xmutest/io/table.h"

// Selects the header among the first rows of delimited text or of a worksheet.
namespace xmutest {

inline constexpr size_t kMaxHeaderSearchLines = 30;

/// One of the first rows, with the evidence that it is the header.
struct HeaderCandidate {
  /// `cell_separator` is 0 in a worksheet.
  HeaderCandidate(Row source_row, char cell_separator, const TableRequest& request);

  /// Returns 2 if the cells name at least two column roles, else 1 if `has_exact_text_name`, else 0.
  [[nodiscard]] int get_confidence() const { return role_count >= 2 ? 2 : static_cast<int>(has_exact_text_name); }

  Row row;
  char separator;
  /// The number of cells that are not blank, and of those that are known column names.
  size_t nonblank_cell_count = 0;
  size_t known_column_count = 0;
  size_t role_count = 0;
  bool has_text_role = false;
  /// Whether a cell is `request.text_column` or, if that is empty, "text".
  bool has_exact_text_name = false;
  /// Whether a space follows every separator, as in prose.
  bool has_space_after_separator = false;
};

/// Whether the rows below a candidate have its number of cells.
using CellCountPredicate = std::function<bool(const HeaderCandidate&)>;

/// Returns the first candidate that has a known column name and is neither a title nor a data row, or null.
const HeaderCandidate* find_header(std::span<const HeaderCandidate> candidates, const TableRequest& request,
                                   const CellCountPredicate& matches_rows_below);

/// Like `find_header`, for input that may be plain text. A post can contain a column name, so more evidence is
/// required.
const HeaderCandidate* find_plain_text_header(std::span<const HeaderCandidate> candidates, const TableRequest& request,
                                              const CellCountPredicate& matches_rows_below);

/// For a table with no known column name: throws if the text column is chosen by number and `rows[0]` is data.
void check_unnamed_header(std::span<const Row> rows, const TableRequest& request, const Origin& origin);

/// Returns the index of the text column under `header`, which is empty for a table without one; 0 if it is unknown.
size_t find_text_column_index(std::span<const std::string> header, const TableRequest& request);

}  // namespace xmutest
