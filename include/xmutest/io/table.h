#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/util/files.h"

namespace xmutest {

/// Input limits that bound memory use. They are far above the sizes of real datasets.
inline constexpr size_t kMaxRowBytes = 16'000'000;
inline constexpr size_t kMaxColumnCount = 16'384;
/// The limit for formats that cannot be streamed: a JSON document, or a decompressed workbook.
inline constexpr size_t kMaxDocumentBytes = 500'000'000;

/// One record. Every cell is text, with no conversion to numbers or missing values. A list is serialized as JSON.
struct Row {
  /// The one-based position of the record's start, in units of `Origin::unit`.
  size_t line = 0;
  /// May be shorter than the table's columns.
  std::vector<std::string> cells;
  /// For each cell, whether it is the JSON of a list or an object. Empty in formats whose cells have no type.
  std::vector<bool> is_nested;
};

/// Identifies a table and its rows in messages.
struct Origin {
  std::string name;
  /// "line", "row" or "record".
  std::string position_unit = "line";

  /// Returns, for example, "posts.csv, line 7".
  [[nodiscard]] std::string format_location(size_t line) const;
};

/// A sequential reader of records. Empty rows are skipped.
class Table {
 public:
  explicit Table(Origin origin) : origin_(std::move(origin)) {}
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  [[nodiscard]] const Origin& origin() const { return origin_; }
  [[nodiscard]] const std::string& name() const { return origin_.name; }
  /// The column names. In JSON input, a later record can append to them.
  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  /// Whether the file is delimited text, in which this program writes cells with `escape_formula`.
  [[nodiscard]] virtual bool is_delimited() const { return false; }
  /// The class names that the file's metadata gives to the values 0, 1, ... of a column. Empty if it gives none.
  [[nodiscard]] virtual std::vector<std::string> get_class_names(size_t /*column*/) const { return {}; }
  virtual bool next(Row& row) = 0;
  /// Whether each line of the file is one row of one cell, with no header.
  [[nodiscard]] virtual bool is_plain_text() const { return false; }

 protected:
  std::vector<std::string> columns_;

 private:
  Origin origin_;
};

/// The order is that of the values of `--input-format`.
enum class InputFormat : uint8_t { automatic, lines, csv, tsv, jsonl };

struct TableRequest {
  fs::path path;
  InputFormat format = InputFormat::automatic;
  std::string encoding;
  /// The worksheet's name or one-based number. Empty selects the first visible worksheet.
  std::string sheet;
  /// If set, the columns are named "1", "2" and so on.
  bool no_header = false;
  /// Whether a headerless file with no extension or `.txt` is read as one `text` cell per line.
  bool allow_plain_text = false;
  /// Whether the caller recognizes a column name. Known names identify the header and its separator.
  std::function<bool(std::string_view)> is_known_column;
  /// Returns the role of a known name, which its synonyms share ("text" for "tweet"), and "" for any other name.
  /// If it is null, each known name is a role of its own.
  std::function<std::string_view(std::string_view)> get_column_role;
  /// The name or number of the text column, if the user chose one.
  std::string text_column;
};

/// Opens CSV (with commas, semicolons or tabs), plain text, JSON, JSON Lines, XLSX or Parquet, by content unless
/// `request.format` names a text format.
std::unique_ptr<Table> open_table(const TableRequest& request);

/// Case-folds `name` and removes its spaces, dots, hyphens and underscores.
std::string normalize_column_name(std::string_view name);

/// Converts "1.0", as spreadsheets and pandas write integers, to "1". Other text is returned unchanged.
std::string strip_zero_decimals(std::string_view cell);

/// Returns the index of the column that equals `name` after `normalize_column_name`. Throws if several do.
std::optional<size_t> find_column(const Table& table, std::string_view name);

/// Parses `text` as an unsigned decimal integer, or returns nullopt.
std::optional<size_t> parse_column_number(std::string_view text);

/// Returns `row.cells[*column]`, or an empty view if `column` is nullopt or out of range.
std::string_view get_cell(const Row& row, std::optional<size_t> column);

}  // namespace xmutest
