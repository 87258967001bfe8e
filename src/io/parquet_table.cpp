#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats.h"
#include "io/parquet/rows.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/plugin.h"

namespace xmutest {
namespace {

/// Returns the member `key` of `object`, or null if there is none.
const nlohmann::json& get_member(const nlohmann::json& object, std::string_view key) {
  static const nlohmann::json kNull;
  return object.contains(key) ? object[key] : kNull;
}

/// Returns the names of a `ClassLabel` feature of the `datasets` library, or of a list of such features.
std::vector<std::string> extract_class_names(const nlohmann::json& feature) {
  const nlohmann::json& element = feature.is_array() && !feature.empty() ? feature[0] : get_member(feature, "feature");
  const nlohmann::json& class_names = get_member(element.is_null() ? feature : element, "names");
  if (!class_names.is_array() || !std::ranges::all_of(class_names, [](const auto& name) { return name.is_string(); }))
    return {};
  return class_names.get<std::vector<std::string>>();
}

class ParquetTable final : public Table {
 public:
  /// Parquet metadata is at the end of the file, so a pipe is read into memory.
  explicit ParquetTable(InputFile file)
      : Table({.name = file.name(), .position_unit = "row"}), bytes_(file.size() == 0 ? read_document(file) : "") {
    const auto open_row_reader =
        reinterpret_cast<decltype(&xmutest_open_parquet)>(load_plugin_symbol("parquet", "xmutest_open_parquet"));
    run_with_error_context(
        [&] { row_reader_.reset(open_row_reader(file.get_descriptor(), bytes_.data(), bytes_.size())); });
    columns_ = row_reader_->get_column_names();
    if (!std::ranges::all_of(columns_, is_utf8)) throw UserError("{}: a column name is not valid UTF-8.", name());
  }

  [[nodiscard]] std::vector<std::string> get_class_names(size_t column) const override {
    std::string metadata_text;
    run_with_error_context([&] { metadata_text = row_reader_->get_metadata("huggingface"); });
    const auto metadata = nlohmann::json::parse(metadata_text, nullptr, /*allow_exceptions=*/false);
    return extract_class_names(get_member(get_member(get_member(metadata, "info"), "features"), columns_.at(column)));
  }

  bool next(Row& row) override {
    bool has_row = false;
    run_with_error_context([&] { has_row = row_reader_->next(row.cells, row.is_nested); });
    row.line = ++row_count_;
    for (size_t column = 0; has_row && column < row.cells.size(); ++column) {
      if (is_utf8(row.cells[column])) continue;
      throw UserError("{}: the column {} contains invalid UTF-8. Save the table without it.",
                      origin().format_location(row.line), quote(columns_[column]));
    }
    return has_row;
  }

 private:
  void run_with_error_context(const std::function<void()>& operation) const {
    try {
      operation();
    } catch (const std::exception& error) {
      throw UserError("{} cannot be read as Parquet: {}. Copy it again.", name(), quote(error.what()));
    }
  }

  std::string bytes_;
  std::unique_ptr<ParquetRowReader> row_reader_;
  size_t row_count_ = 0;
};

}  // namespace

std::unique_ptr<Table> open_parquet(InputFile file) {
  return std::make_unique<ParquetTable>(std::move(file));
}

}  // namespace xmutest
