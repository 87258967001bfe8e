#pragma once

#include <functional>

#include "xmutest/io/table.h"

// Shared by the CSV and XLSX readers: rows of cells below a header.
namespace xmutest {

struct GridLayout {
  /// With `no_header`, `column_count` columns are named by number.
  bool no_header = false;
  size_t column_count = 0;
  bool is_delimited = false;
  /// A delimited row with at least this many cells may omit the rest.
  size_t min_cell_count = kMaxColumnCount;
};

/// A table over a source of raw rows that starts at the header.
class GridTable final : public Table {
 public:
  using RowSource = std::function<bool(Row&)>;

  GridTable(Origin origin, RowSource row_source, GridLayout layout);

  [[nodiscard]] bool is_delimited() const override { return layout_.is_delimited; }
  bool next(Row& row) override;

 private:
  /// Concatenated files repeat their header.
  [[nodiscard]] bool is_repeated_header(const Row& row) const;
  /// Throws unless `row` has the header's number of cells, or all rows have the same smaller number.
  void check_cell_count(const Row& row);

  RowSource row_source_;
  GridLayout layout_;
  /// The line number and cell count of the first data row; 0 until it is read.
  size_t first_row_line_number_ = 0;
  size_t first_row_cell_count_ = 0;
};

}  // namespace xmutest
