#include "grid.h"

#include <algorithm>
#include <utility>

#include "formats.h"
#include "xmutest/text/words.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

GridTable::GridTable(Origin origin, RowSource row_source, GridLayout layout)
    : Table(std::move(origin)), row_source_(std::move(row_source)), layout_(layout) {
  while (layout.no_header && columns_.size() < layout.column_count) {
    columns_.push_back(std::to_string(columns_.size() + 1));
  }
  Row header;
  if (layout.no_header || !row_source_(header)) return;
  if (header.line > 1)
    log_info_once("{}: the header is {} {}; the preceding rows are skipped.", name(), this->origin().position_unit,
                  header.line);
  for (const std::string& cell : header.cells) columns_.emplace_back(trim(cell));
  while (columns_.size() > 1 && columns_.back().empty()) columns_.pop_back();
}

bool GridTable::is_repeated_header(const Row& row) const {
  const auto matches_column_name = [](std::string_view cell, const std::string& name) {
    constexpr std::string_view kByteOrderMark = "\uFEFF";
    if (!cell.contains(name)) return false;
    if (cell.starts_with(kByteOrderMark)) cell.remove_prefix(kByteOrderMark.size());
    return trim(cell) == name;
  };
  return !layout_.no_header && std::ranges::equal(row.cells, columns_, matches_column_name);
}

void GridTable::check_cell_count(const Row& row) {
  if (row.cells.size() == first_row_cell_count_) return;
  const char* reference_row_name = layout_.no_header ? "first row" : "header";
  if (row.cells.size() > columns_.size()) {
    throw UserError("{}: the row has {} cells, but the {} has {} ({}). Quote cells that contain the separator.",
                    origin().format_location(row.line), row.cells.size(), reference_row_name, columns_.size(),
                    quote_values(columns_));
  }
  if (first_row_line_number_ == 0) {
    first_row_line_number_ = row.line;
    first_row_cell_count_ = row.cells.size();
  }
  const std::pair first_row(first_row_cell_count_, first_row_line_number_);
  const std::pair current_row(row.cells.size(), row.line);
  const auto& [shorter_row, longer_row] = std::minmax(first_row, current_row);
  if (shorter_row.first == longer_row.first || shorter_row.first >= layout_.min_cell_count) return;
  throw UserError(
      "{}: the row has {} cells, but line {} has {} and the {} has {} ({}). Quote each post that contains the "
      "separator or a line break, and give every row all its cells, even empty ones.",
      origin().format_location(shorter_row.second), shorter_row.first, longer_row.second, longer_row.first,
      reference_row_name, columns_.size(), quote_values(columns_));
}

bool GridTable::next(Row& row) {
  while (row_source_(row)) {
    while (row.cells.size() > columns_.size() && is_blank(row.cells.back())) row.cells.pop_back();
    // A worksheet omits empty cells, and can have cells to the right of the header's last column.
    if (!layout_.is_delimited) {
      columns_.resize(std::max(columns_.size(), row.cells.size()));
      row.cells.resize(columns_.size());
    }
    if (columns_.size() > 1 && (is_repeated_header(row) || std::ranges::all_of(row.cells, is_blank))) continue;
    if (layout_.is_delimited) check_cell_count(row);
    return true;
  }
  return false;
}

}  // namespace xmutest
