#include "header.h"

#include <algorithm>
#include <set>

#include "formats.h"
#include "xmutest/text/words.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

std::string get_role(const std::string& cell, const TableRequest& request) {
  if (request.get_column_role) return std::string(request.get_column_role(cell));
  return request.is_known_column(cell) ? normalize_column_name(cell) : "";
}

bool is_exact_text_name(const std::string& cell, const TableRequest& request) {
  return normalize_column_name(cell) ==
         (request.text_column.empty() ? "text" : normalize_column_name(request.text_column));
}

/// Whether `preceding_row` has the shape of a row of the same table as `candidate`, which a title does not.
bool is_same_table(const HeaderCandidate& preceding_row, const HeaderCandidate& candidate) {
  if (preceding_row.nonblank_cell_count < 2 ||
      (preceding_row.has_space_after_separator && !candidate.has_space_after_separator))
    return false;
  const size_t unnamed_index_count = is_blank(preceding_row.row.cells.front()) ? 1 : 0;  // As pandas writes its index.
  return candidate.nonblank_cell_count == 1 ||
         (preceding_row.separator == candidate.separator &&
          preceding_row.nonblank_cell_count + unnamed_index_count >= candidate.nonblank_cell_count);
}

/// Whether `candidate` has a word in a column that holds only numbers in `rows_below`, of which there are several.
bool is_numeric_column_header(const HeaderCandidate& candidate, std::span<const HeaderCandidate> rows_below) {
  const auto is_number = [](std::string_view cell) {
    return !cell.empty() && cell.find_first_not_of("0123456789.-") == std::string_view::npos;
  };
  for (size_t column = 0; column < candidate.row.cells.size() && rows_below.size() > 1; ++column) {
    const auto has_number = [&](const HeaderCandidate& other) { return is_number(trim(get_cell(other.row, column))); };
    if (is_blank(candidate.row.cells[column]) || has_number(candidate)) continue;
    if (std::ranges::all_of(rows_below, has_number)) return true;
  }
  return false;
}

/// Whether `candidates[index]` is a data row that happens to hold a column name, such as "class" or "comment".
bool is_data_row(std::span<const HeaderCandidate> candidates, size_t index, const TableRequest& request) {
  const HeaderCandidate& candidate = candidates[index];
  if (index == 0 || (candidate.has_exact_text_name && !request.text_column.empty())) return false;
  if (candidate.role_count >= 2 &&
      (candidate.has_exact_text_name || candidate.known_column_count == candidate.nonblank_cell_count)) {
    return false;
  }
  if (candidate.nonblank_cell_count == 1 && !candidate.has_exact_text_name) return true;
  const auto is_table_row = [&](const HeaderCandidate& preceding_row) {
    return is_same_table(preceding_row, candidate);
  };
  return std::ranges::any_of(candidates.first(index), is_table_row) &&
         !is_numeric_column_header(candidate, candidates.subspan(index + 1));
}

/// Whether `earlier_candidate`, such as the one word "Comments", is a title above the header `later_candidate`.
bool is_title(const HeaderCandidate& earlier_candidate, const HeaderCandidate& later_candidate,
              const CellCountPredicate& matches_rows_below) {
  if (earlier_candidate.role_count >= 2) return false;
  if (!earlier_candidate.has_text_role && later_candidate.has_text_role) return true;
  return later_candidate.get_confidence() > earlier_candidate.get_confidence() &&
         later_candidate.nonblank_cell_count > earlier_candidate.nonblank_cell_count &&
         matches_rows_below(later_candidate);
}

}  // namespace

HeaderCandidate::HeaderCandidate(Row source_row, char cell_separator, const TableRequest& request)
    : row(std::move(source_row)), separator(cell_separator) {
  std::set<std::string> roles;
  for (const std::string& cell : row.cells) {
    if (is_blank(cell)) continue;
    ++nonblank_cell_count;
    std::string role = get_role(cell, request);
    if (role.empty()) continue;
    ++known_column_count;
    has_exact_text_name = has_exact_text_name || is_exact_text_name(cell, request);
    roles.insert(std::move(role));
  }
  role_count = roles.size();
  has_text_role = roles.contains("text");
  has_space_after_separator =
      separator != 0 && row.cells.size() > 1 &&
      std::all_of(row.cells.begin() + 1, row.cells.end(), [](auto& cell) { return cell.starts_with(' '); });
}

const HeaderCandidate* find_header(std::span<const HeaderCandidate> candidates, const TableRequest& request,
                                   const CellCountPredicate& matches_rows_below) {
  const HeaderCandidate* header = nullptr;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const HeaderCandidate& candidate = candidates[index];
    if (candidate.known_column_count == 0 || is_data_row(candidates, index, request)) continue;
    if (header == nullptr || is_title(*header, candidate, matches_rows_below)) header = &candidate;
  }
  return header;
}

const HeaderCandidate* find_plain_text_header(std::span<const HeaderCandidate> candidates, const TableRequest& request,
                                              const CellCountPredicate& matches_rows_below) {
  const HeaderCandidate* header = find_header(candidates, request, matches_rows_below);
  if (header == nullptr || header->get_confidence() == 0) return nullptr;
  const bool may_be_prose =
      header->has_space_after_separator && header->known_column_count < header->nonblank_cell_count;
  if (header == candidates.data()) return !may_be_prose || matches_rows_below(*header) ? header : nullptr;
  return !may_be_prose && header->nonblank_cell_count > 1 && matches_rows_below(*header) ? header : nullptr;
}

void check_unnamed_header(std::span<const Row> rows, const TableRequest& request, const Origin& origin) {
  if (rows.empty() || !parse_column_number(request.text_column)) return;
  const std::vector<std::string>& cells = rows.front().cells;
  // pandas names columns 0, 1, ...; `text_column` is then a name.
  if (std::ranges::contains(cells, request.text_column) && std::ranges::contains(cells, "0")) return;
  for (size_t column = 0; column < cells.size(); ++column) {
    const auto has_same_cell = [&](const Row& row) { return get_cell(row, column) == cells[column]; };
    const bool is_data_value =
        parse_column_number(trim(cells[column])) || std::ranges::any_of(rows.subspan(1), has_same_cell);
    if (is_blank(cells[column]) || !is_data_value) continue;
    throw UserError(
        "{}: expected a header, but the cell {} is a number or recurs in its column. If this row is a post, pass "
        "--no-header; otherwise give --text-column a name in place of {}.",
        origin.format_location(rows.front().line), quote(cells[column]), request.text_column);
  }
}

size_t find_text_column_index(std::span<const std::string> header, const TableRequest& request) {
  auto header_it = std::ranges::find_if(header, [&](const auto& cell) { return is_exact_text_name(cell, request); });
  if (header_it == header.end()) {
    if (const auto column_number = parse_column_number(request.text_column))
      return std::max<size_t>(*column_number, 1) - 1;
    header_it = std::ranges::find_if(header, [&](const auto& cell) { return get_role(cell, request) == "text"; });
  }
  return header_it == header.end() ? 0 : static_cast<size_t>(header_it - header.begin());
}

}  // namespace xmutest
