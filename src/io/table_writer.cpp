#include "xmutest/io/table_writer.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "formats.h"
#include "xmutest/io/csv.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

class CsvWriter final : public TableWriter {
 public:
  CsvWriter(const fs::path& path, std::span<const std::string> columns) : file_(path) {
    // Without the byte order mark, Excel would show Hindi and Telugu as mojibake.
    if (path != "-") file_.write("\uFEFF");
    std::vector<Cell> header;
    for (const std::string& name : columns) header.push_back({.text = name});
    write_row(header);
  }

  void write_row(std::span<const Cell> row) override {
    std::vector<std::string> cells;
    for (const Cell& cell : row) cells.push_back(escape_formula(cell.text));
    file_.write(format_csv_line(cells));
  }

  void flush() override { file_.flush(); }
  void finish() override { file_.commit(); }

 private:
  OutputFile file_;
};

class JsonLinesWriter final : public TableWriter {
 public:
  JsonLinesWriter(const fs::path& path, std::span<const std::string> columns)
      : file_(path), columns_(columns.begin(), columns.end()) {}

  void write_row(std::span<const Cell> row) override {
    std::vector<std::string> members;
    for (const auto& [text, type] : row) {
      const std::string value = type == Cell::Type::text ? Json(text).dump() : text.empty() ? "null" : text;
      members.push_back(Json(columns_[members.size()]).dump() + ": " + value);
    }
    file_.write(fmt::format("{{{}}}\n", fmt::join(members, ", ")));
  }

  void flush() override { file_.flush(); }
  void finish() override { file_.commit(); }

 private:
  OutputFile file_;
  std::vector<std::string> columns_;
};

}  // namespace

std::unique_ptr<TableWriter> create_table_writer(const fs::path& path, TableFormat format,
                                                 std::span<const std::string> columns) {
  if (format == TableFormat::xlsx) return create_workbook_writer(path, columns);
  if (format == TableFormat::csv) return std::make_unique<CsvWriter>(path, columns);
  return std::make_unique<JsonLinesWriter>(path, columns);
}

}  // namespace xmutest
