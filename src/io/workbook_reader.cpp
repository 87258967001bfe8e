#include <algorithm>
#include <optional>

#include "formats.h"
#include "grid.h"
#include "header.h"
#include "sheet_cells.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

/// Returns the target path, resolved against `directory`, of the first relationship whose `attribute_name` has
/// `expected_segment` as its last path segment. Returns "" if there is none.
std::string find_related_part(const XmlPart& relationships, const fs::path& directory, const char* attribute_name,
                              std::string_view expected_segment) {
  for (const pugi::xml_node relationship : relationships.root().children()) {
    const std::string_view value = relationship.attribute(attribute_name).value();
    if (value.substr(value.rfind('/') + 1) != expected_segment) continue;
    return (directory / relationship.attribute("Target").value()).lexically_normal().relative_path();
  }
  return "";
}

struct Sheet {
  std::string name;
  std::string relationship_id;
};

/// Whether the sheet with this relationship id holds cells, unlike a chart sheet or a dialog sheet.
bool is_worksheet(const XmlPart& relationships, const std::string& relationship_id) {
  const pugi::xml_node relationship = relationships.root().find_child_by_attribute("Id", relationship_id.c_str());
  return std::string_view(relationship.attribute("Type").value()).ends_with("/worksheet");
}

/// `requested_sheet` is a name, a number that counts all tabs from 1, or empty for the first visible worksheet.
Sheet select_sheet(pugi::xml_node workbook, const XmlPart& relationships, const std::string& requested_sheet,
                   const std::string& file_name) {
  std::vector<std::string> sheet_names;
  std::optional<Sheet> matched_sheet;
  std::optional<Sheet> fallback_sheet;
  size_t tab_number = 0;
  for (const pugi::xml_node node : find_child(workbook, "sheets").children()) {
    const auto id_attribute =
        node.find_attribute([](pugi::xml_attribute a) { return get_local_name(a.name()) == "id"; });
    const Sheet sheet{.name = node.attribute("name").value(), .relationship_id = id_attribute.value()};
    ++tab_number;
    if (!is_worksheet(relationships, sheet.relationship_id)) continue;
    sheet_names.push_back(sheet.name);
    const bool is_visible = node.attribute("state").as_string("visible") == std::string_view("visible");
    if (!requested_sheet.empty() && normalize_casefold(sheet.name) == normalize_casefold(requested_sheet))
      matched_sheet = sheet;
    if (!fallback_sheet && (requested_sheet.empty() ? is_visible : requested_sheet == std::to_string(tab_number)))
      fallback_sheet = sheet;
  }
  if (matched_sheet) return *matched_sheet;
  if (!fallback_sheet)
    throw UserError("{} has no worksheet {}. Choose one of {} with --sheet.", file_name,
                    requested_sheet.empty() ? "that is visible" : quote(requested_sheet), quote_values(sheet_names));
  if (requested_sheet.empty() && sheet_names.size() > 1) {
    log_info_once("{}: reading the sheet {} of {}; --sheet changes that.", file_name, quote(fallback_sheet->name),
                  quote_values(sheet_names));
  }
  return *fallback_sheet;
}

/// Reads the non-empty rows of a worksheet.
class SheetRowReader {
 public:
  SheetRowReader(std::shared_ptr<const XmlPart> sheet, std::shared_ptr<const CellReader> cell_reader, Origin origin)
      : sheet_(std::move(sheet)),
        cell_reader_(std::move(cell_reader)),
        origin_(std::move(origin)),
        next_row_(find_child(sheet_->root(), "sheetData").first_child()) {}

  void set_text_column_index(size_t index) { text_column_index_ = index; }

  bool operator()(Row& row) {
    row.cells.clear();
    for (; !next_row_.empty() && row.cells.empty(); next_row_ = next_row_.next_sibling()) {
      row_number_ = row.line = next_row_.attribute("r").as_uint(static_cast<unsigned>(row_number_ + 1));
      read_cells(row);
    }
    return !row.cells.empty();
  }

 private:
  void read_cells(Row& row) const {
    size_t column = 0;
    size_t byte_count = 0;
    std::string text;
    for (const pugi::xml_node cell : next_row_.children()) {
      if (get_local_name(cell.name()) != "c") continue;
      size_t column_number = 0;
      for (const char* c = cell.attribute("r").value(); *c >= 'A' && *c <= 'Z' && column_number <= kMaxColumnCount;
           ++c) {
        column_number = column_number * 26 + static_cast<size_t>(*c - 'A' + 1);
      }
      column = column_number > 0 ? column_number : column + 1;
      if (!cell_reader_->read_cell(cell, column - 1 == text_column_index_, text))
        throw UserError("{}: a cell is damaged. Save the workbook again.", origin_.format_location(row.line));
      byte_count += text.size();
      if (column > kMaxColumnCount || byte_count > kMaxRowBytes) throw_row_too_large(origin_.format_location(row.line));
      if (text.empty()) continue;
      row.cells.resize(std::max(row.cells.size(), column));
      row.cells[column - 1] = std::move(text);
    }
  }

  std::shared_ptr<const XmlPart> sheet_;
  std::shared_ptr<const CellReader> cell_reader_;
  Origin origin_;
  pugi::xml_node next_row_;
  size_t row_number_ = 0;
  size_t text_column_index_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_workbook(InputFile file, const TableRequest& request) {
  ZipPackage package(read_document(file), file.name());
  const fs::path workbook_path = find_related_part(*package.read_part("_rels/.rels"), "", "Type", "officeDocument");
  const auto workbook = package.read_part(workbook_path);
  if (find_child(workbook->root(), "sheets").empty())
    package.throw_invalid_workbook("it is some other kind of zip file");
  const auto relationships =
      package.read_part(workbook_path.parent_path() / "_rels" / (workbook_path.filename().string() + ".rels"));
  const auto read_related_part = [&](const char* attribute_name, std::string_view value) {
    return package.read_part(find_related_part(*relationships, workbook_path.parent_path(), attribute_name, value));
  };
  const Sheet sheet = select_sheet(workbook->root(), *relationships, request.sheet, file.name());
  const Origin origin{.name = fmt::format("{} (sheet {})", file.name(), quote(sheet.name)), .position_unit = "row"};
  auto cell_reader = std::make_shared<CellReader>(workbook->root(), read_related_part("Type", "sharedStrings")->root(),
                                                  read_related_part("Type", "styles")->root());
  SheetRowReader row_reader(read_related_part("Id", sheet.relationship_id), std::move(cell_reader), origin);

  std::vector<Row> first_rows;
  std::vector<HeaderCandidate> candidates;
  GridLayout layout{.no_header = request.no_header};
  SheetRowReader lookahead_reader = row_reader;
  for (Row row; first_rows.size() < kMaxHeaderSearchLines && lookahead_reader(row);) {
    layout.column_count = std::max(layout.column_count, row.cells.size());
    first_rows.push_back(row);
    candidates.emplace_back(row, '\0', request);
  }
  if (first_rows.empty()) throw UserError("{} is empty. Choose another with --sheet.", origin.name);
  std::span<const std::string> column_names;
  if (!request.no_header) {
    const HeaderCandidate* header = find_header(candidates, request, [](const auto& /*candidate*/) { return true; });
    if (header == nullptr) {
      check_unnamed_header(first_rows, request, origin);
      header = candidates.data();
    }
    Row title_row;
    for (const HeaderCandidate* skipped_candidate = candidates.data(); skipped_candidate != header; ++skipped_candidate)
      row_reader(title_row);
    column_names = header->row.cells;
  }
  row_reader.set_text_column_index(find_text_column_index(column_names, request));
  return std::make_unique<GridTable>(origin, std::move(row_reader), layout);
}

}  // namespace xmutest
