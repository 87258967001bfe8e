#include "formats.h"
#include "sheet_cells.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr std::string_view kXmlProlog = R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?>)";
constexpr std::string_view kSchemaBaseUrl = "http://schemas.openxmlformats.org";

std::string make_relationships_xml(std::initializer_list<std::pair<const char*, const char*>> relationships) {
  std::string xml =
      fmt::format(R"({}<Relationships xmlns="{}/package/2006/relationships">)", kXmlProlog, kSchemaBaseUrl);
  for (const auto& [type, target] : relationships) {
    xml += fmt::format(R"(<Relationship Id="{1}" Type="{0}/officeDocument/2006/relationships/{1}" Target="{2}"/>)",
                       kSchemaBaseUrl, type, target);
  }
  return xml + "</Relationships>";
}

std::string make_content_types_xml() {
  std::string xml = fmt::format(
      R"({}<Types xmlns="{}/package/2006/content-types">)"
      R"(<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>)",
      kXmlProlog, kSchemaBaseUrl);
  for (const auto& [part_name, type] :
       {std::pair{"workbook", "sheet.main"}, {"styles", "styles"}, {"worksheets/sheet1", "worksheet"}}) {
    xml += fmt::format(R"(<Override PartName="/xl/{}.xml" )"
                       R"(ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"/>)",
                       part_name, type);
  }
  return xml + "</Types>";
}

std::string make_spreadsheet_xml(std::string_view root_element_name, std::string_view content) {
  return fmt::format(
      R"({0}<{1} xmlns="{2}/spreadsheetml/2006/main" xmlns:r="{2}/officeDocument/2006/relationships">{3}</{1}>)",
      kXmlProlog, root_element_name, kSchemaBaseUrl, content);
}

/// Style 1 is for the header. Style 2 sets `quotePrefix`, so that a cell remains text after it is edited.
constexpr std::string_view kStylesXml =
    R"(<fonts><font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font>)"
    R"(</fonts><fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill>)"
    R"(</fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf xfId="0"/>)"
    R"(<xf xfId="0" fontId="1" applyFont="1" quotePrefix="1"/><xf xfId="0" quotePrefix="1"/></cellXfs>)"
    R"(<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>)";

std::string format_column_letters(size_t column_index) {
  return (column_index < 26 ? "" : format_column_letters(column_index / 26 - 1)) +
         static_cast<char>('A' + column_index % 26);
}

class WorkbookWriter final : public TableWriter {
 public:
  WorkbookWriter(const fs::path& path, std::span<const std::string> columns)
      : file_(path), columns_(columns.begin(), columns.end()) {
    sheet_xml_ =
        R"(<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" )"
        R"(state="frozen"/></sheetView></sheetViews><cols>)";
    std::vector<Cell> header;
    for (const std::string& name : columns) {
      header.push_back({.text = name});
      sheet_xml_ += fmt::format(R"(<col min="{0}" max="{0}" width="{1}" customWidth="1"/>)", header.size(),
                                name == "text" ? 70 : 20);
    }
    sheet_xml_ += "</cols><sheetData>";
    write_row(header);
  }

  void write_row(std::span<const Cell> row) override {
    sheet_xml_ += fmt::format(R"(<row r="{}">)", ++row_count_);
    for (size_t column = 0; column < row.size(); ++column) {
      const auto& [text, type] = row[column];
      check_workbook_limits(row_count_, text, columns_[column]);
      if (text.empty()) continue;
      sheet_xml_ += fmt::format(R"(<c r="{}{}")", format_column_letters(column), row_count_);
      sheet_xml_ += type == Cell::Type::number
                        ? fmt::format("><v>{}</v></c>", text)
                        : fmt::format(R"( s="{}" t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>)",
                                      row_count_ == 1 ? 1 : 2, escape_cell(text));
    }
    sheet_xml_ += "</row>";
  }

  void flush() override {}

  void finish() override {
    sheet_xml_ += "</sheetData>";
    std::map<std::string, std::string> parts{
        {"[Content_Types].xml", make_content_types_xml()},
        {"_rels/.rels", make_relationships_xml({{"officeDocument", "xl/workbook.xml"}})},
        {"xl/_rels/workbook.xml.rels",
         make_relationships_xml({{"worksheet", "worksheets/sheet1.xml"}, {"styles", "styles.xml"}})},
        {"xl/workbook.xml",
         make_spreadsheet_xml("workbook", R"(<bookViews><workbookView/></bookViews><sheets>)"
                                          R"(<sheet name="Posts" sheetId="1" r:id="worksheet"/></sheets>)")},
        {"xl/styles.xml", make_spreadsheet_xml("styleSheet", kStylesXml)}};
    parts["xl/worksheets/sheet1.xml"] = make_spreadsheet_xml("worksheet", std::exchange(sheet_xml_, {}));
    file_.write(create_zip(parts));
    file_.commit();
  }

 private:
  OutputFile file_;
  std::vector<std::string> columns_;
  std::string sheet_xml_;
  size_t row_count_ = 0;
};

}  // namespace

void check_workbook_limits(size_t row_number, std::string_view cell, std::string_view column_name) {
  constexpr size_t kMaxRowCount = 1'048'576;
  constexpr size_t kMaxCellLength = 32'767;
  if (row_number > kMaxRowCount)
    throw UserError("a workbook is limited to {} rows. Write .csv or .jsonl instead.", kMaxRowCount);
  if (cell.size() > kMaxCellLength && count_utf16_units(cell) > kMaxCellLength) {
    throw UserError(
        "{} of post {} is too long for a workbook cell, whose limit is {} characters. Write .csv or .jsonl instead.",
        quote(column_name), row_number - 1, kMaxCellLength);
  }
}

std::unique_ptr<TableWriter> create_workbook_writer(const fs::path& path, std::span<const std::string> columns) {
  return std::make_unique<WorkbookWriter>(path, columns);
}

}  // namespace xmutest
