#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "formats.h"
#include "xmutest/util/error.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

/// Parses `text`, reading a bare NaN, which Python writes for a missing value, as null.
Json parse_json_with_nan(const std::string& text, const std::string& source_name) {
  if (!text.contains("NaN")) return parse_json(text, source_name);
  std::string strict_json;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!in_string && text.compare(i, 3, "NaN") == 0) {
      strict_json += "null";
      i += 2;
      continue;
    }
    strict_json += text[i];
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\') strict_json += text[++i];
  }
  return parse_json(strict_json, source_name);
}

/// A string value becomes the cell's text, null an empty cell, and any other value its JSON serialization. A record
/// that is a string is read as the `text` column.
class JsonTable final : public Table {
 public:
  /// Reads the next record and its line or record number. Returns false at end of input.
  using RecordSource = std::function<bool(Json& record, size_t& line_number)>;

  JsonTable(Origin origin, RecordSource record_source)
      : Table(std::move(origin)), record_source_(std::move(record_source)) {}

  bool next(Row& row) override {
    Json record;
    if (!record_source_(record, row.line)) return false;
    if (record.is_string()) record = Json::object({{"text", record}});
    if (!record.is_object()) {
      throw UserError("{} is {}. Each record must be an object, {{...}}.", origin().format_location(row.line),
                      quote(record.dump()));
    }
    row.cells.assign(columns_.size(), "");
    row.is_nested.assign(columns_.size(), false);
    for (const auto& [key, value] : record.items()) {
      const auto [column_it, is_new] = column_indices_.try_emplace(key, columns_.size());
      if (is_new) {
        if (columns_.size() == kMaxColumnCount) throw_row_too_large(origin().format_location(row.line));
        columns_.push_back(key);
        row.cells.emplace_back();
        row.is_nested.push_back(false);
      }
      row.is_nested[column_it->second] = value.is_structured();
      if (!value.is_null()) row.cells[column_it->second] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    return true;
  }

 private:
  RecordSource record_source_;
  std::unordered_map<std::string, size_t> column_indices_;
};

void append_member(Json& record, const std::string& key, Json value) {
  if (record.is_null()) record = Json::object();
  record.get_ref<Json::object_t&>().emplace_back(key, std::move(value));
}

/// Parses {"text": [...], "label": [...]}, or pandas' orient="columns", in which each column is an object keyed by row
/// index.
Json::array_t parse_column_layout(Json& columns, const std::string& source_name) {
  Json::array_t records;
  std::unordered_map<std::string, size_t> row_indices;
  for (const auto& [column_name, column_values] : columns.items()) {
    if (column_values.is_array() && column_values.size() != columns.front().size()) {
      throw UserError("{}: the column {} has {} values, but the first has {}.", source_name, quote(column_name),
                      column_values.size(), columns.front().size());
    }
    for (const auto& [row_key, value] : column_values.items()) {
      const auto [row_it, is_new] = row_indices.try_emplace(row_key, records.size());
      if (is_new) records.emplace_back();
      append_member(records[row_it->second], column_name, std::move(value));
    }
  }
  return records;
}

/// Parses pandas' orient="split": {"columns": [...], "data": [[...], ...]}.
Json::array_t parse_split_layout(Json& document) {
  Json::array_t records;
  const Json& column_names = document["columns"];
  for (Json& row_values : document["data"]) {
    Json& record = records.emplace_back();
    for (size_t i = 0; row_values.is_array() && i < std::min(row_values.size(), column_names.size()); ++i) {
      append_member(record, column_names[i].is_string() ? column_names[i].get<std::string>() : column_names[i].dump(),
                    std::move(row_values[i]));
    }
  }
  return records;
}

/// Parses {"17": {"text": ...}, ...}. Each key is added as `row_key`, unless the record has an `id` or already contains
/// the key as a value.
Json::array_t parse_keyed_layout(Json& document) {
  Json::array_t records;
  for (const auto& [key, record] : document.items()) {
    const auto equals_key = [id = Json(key)](const Json& value) { return value == id; };
    if (!record.contains("id") && std::ranges::none_of(record, equals_key)) append_member(record, "row_key", key);
    records.push_back(std::move(record));
  }
  return records;
}

Json::array_t extract_records(Json document, const TableRequest& request, const std::string& source_name) {
  if (document.is_array()) return std::move(document.get_ref<Json::array_t&>());
  const auto count_members = [&](const auto& predicate) {
    size_t match_count = 0;
    for (const auto& [key, value] : document.items()) match_count += predicate(key, value) ? 1U : 0U;
    return match_count;
  };
  const size_t array_count = count_members([](auto& /*key*/, const Json& value) { return value.is_array(); });
  const size_t object_count = count_members([](auto& /*key*/, const Json& value) { return value.is_object(); });
  const size_t known_column_count =
      count_members([&](auto& key, const Json& /*value*/) { return request.is_known_column(key); });
  const auto is_record_array = [](const Json& value) {
    return value.is_array() && !value.empty() && value[0].is_object();
  };
  const auto has_array_member = [&](const char* key) { return document.contains(key) && document[key].is_array(); };

  if (has_array_member("columns") && has_array_member("data")) return parse_split_layout(document);
  if (const auto record_array_it = std::ranges::find_if(document, is_record_array);
      array_count == 1 && record_array_it != document.end() &&
      (known_column_count == 0 || (known_column_count == 1 && request.is_known_column(record_array_it.key())))) {
    return std::move(record_array_it->get_ref<Json::array_t&>());
  }
  if (known_column_count > 0 && array_count + object_count == document.size())
    return parse_column_layout(document, source_name);
  if (known_column_count == 0 && object_count == document.size()) return parse_keyed_layout(document);
  Json::array_t records;
  records.push_back(std::move(document));
  return records;
}

}  // namespace

std::unique_ptr<Table> open_json_lines(std::unique_ptr<TextSource> source) {
  Scanner scanner = source->make_scanner();
  const Origin origin = scanner.origin();
  return std::make_unique<JsonTable>(
      origin, [scanner, source_owner = std::shared_ptr(std::move(source))](Json& record, size_t& line_number) mutable {
        Row row;
        if (!scanner.read_line(row)) return false;
        line_number = row.line;
        record = parse_json_with_nan(
            row.cells[0], scanner.origin().format_location(line_number) + " (JSON Lines has one object a line)");
        return true;
      });
}

std::unique_ptr<Table> open_json_document(TextSource& source, const TableRequest& request) {
  auto read_record =
      [records = extract_records(parse_json_with_nan(source.read_all(), source.name()), request, source.name()),
       record_index = size_t{0}](Json& record, size_t& line_number) mutable {
        if (record_index == records.size()) return false;
        record = std::move(records[record_index]);
        line_number = ++record_index;
        return true;
      };
  return std::make_unique<JsonTable>(Origin{.name = source.name(), .position_unit = "record"}, std::move(read_record));
}

}  // namespace xmutest
