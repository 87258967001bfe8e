#include "post_columns.h"

#include <algorithm>
#include <array>

#include "buffered_table.h"
#include "cells.h"
#include "nested_text.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// The default column names of a role, as `normalize_column_name`s. The first takes precedence; two of the others are
/// ambiguous.
using ColumnNames = std::vector<std::string>;

const ColumnNames kTextColumnNames{"text",     "tweet",    "comment",    "comments",    "post",
                                   "sentence", "content",  "message",    "commenttext", "tweettext",
                                   "posttext", "testcase", "comentario", "posttokens"};
const ColumnNames kIdColumnNames{"id", "postid", "textid", "tweetid", "commentid", "uniqueid", "caseid", "mhccaseid"};
const ColumnNames kLabelColumnNames{"label",     "labels",     "class",          "category", "goldlabel", "labelgold",
                                    "labelsset", "labelfinal", "offensivelabel", "task1",    "annotators"};
const ColumnNames kRationaleColumnNames{"rationale", "rationales", "spans", "toxicspans", "offsets"};

size_t get_requested_column(const Table& table, const std::string& requested_name, const std::string& role) {
  if (const auto column = find_column(table, requested_name)) return *column;
  if (const size_t column_number = parse_column_number(requested_name).value_or(0);
      column_number >= 1 && column_number <= table.columns().size())
    return column_number - 1;
  throw UserError("{} has no column {}, which --{}-column names. Its columns are {}.", table.name(),
                  quote(requested_name), role, quote_values(table.columns()));
}

std::optional<size_t> find_column_by_role(const Table& table, const ColumnNames& names,
                                          const std::string& requested_name) {
  const std::string& role = names.front();
  if (!requested_name.empty()) return get_requested_column(table, requested_name, role);
  std::optional<size_t> matched_column;
  for (const std::string& name : names) {
    const auto column = find_column(table, name);
    if (!column) continue;
    if (name == role) return column;
    if (name == "annotators" && (matched_column || !find_column(table, "posttokens"))) continue;
    if (matched_column) {
      throw UserError("{}: the {} could be in {} or in {}. Choose with --{}-column.", table.name(), role,
                      quote(table.columns()[*matched_column]), quote(table.columns()[*column]), role);
    }
    matched_column = column;
  }
  return matched_column;
}

/// Returns the `requested_names` columns, else the one with a default name, else those whose names start with
/// "rationale" and differ only in a numeric suffix.
std::vector<size_t> find_rationale_columns(const Table& table, const std::vector<std::string>& requested_names) {
  std::vector<size_t> columns;
  if (requested_names == ColumnNames{"none"}) return columns;
  for (const std::string& name : requested_names) columns.push_back(get_requested_column(table, name, "rationale"));
  if (!columns.empty()) return columns;
  if (const auto default_column = find_column_by_role(table, kRationaleColumnNames, "")) return {*default_column};
  ColumnNames names;
  ColumnNames stems;
  for (size_t i = 0; i < table.columns().size(); ++i) {
    const std::string key = normalize_column_name(table.columns()[i]);
    if (!key.starts_with("rationale")) continue;
    columns.push_back(i);
    names.push_back(table.columns()[i]);
    stems.push_back(key.substr(0, key.find_last_not_of("0123456789") + 1));
  }
  if (std::ranges::adjacent_find(stems, std::not_equal_to()) == stems.end()) return columns;
  throw UserError(
      "{}: the rationales could be in {}. Choose with --rationale-column, once for each annotator, or pass "
      "--rationale-column none.",
      table.name(), quote_values(names));
}

/// Splits `--text-column data.text` into a column and keys, unless the table has a column of that whole name.
ColumnNames split_text_path(const Table& table, const std::string& requested_name) {
  const auto parts = split_at(requested_name, ".");
  if (parts.size() == 1 || find_column(table, requested_name) || !find_column(table, parts.front()))
    return {requested_name};
  return {parts.begin(), parts.end()};
}

/// For `marked_words` or `input_marked_words`, the column `rationale` or `input_rationale`.
std::optional<size_t> find_mask_column(const Table& table, size_t column) {
  constexpr std::string_view kSuffix = "markedwords";
  const std::string key = normalize_column_name(table.columns()[column]);
  if (!key.ends_with(kSuffix)) return std::nullopt;
  return find_column(table, key.substr(0, key.size() - kSuffix.size()) + "rationale");
}

/// A column requested by number does not help to detect the header row.
bool is_requested_by_name(const std::string& requested_name) {
  return !requested_name.empty() && !parse_column_number(requested_name);
}

/// Returns "text", "id", "label" or "rationale" for a requested or default column name, and "" for any other.
std::string_view get_column_role(std::string_view name, const ReadOptions& options) {
  const std::string key = normalize_column_name(name);
  const auto is_requested = [&](const std::string& requested_name) {
    return is_requested_by_name(requested_name) && normalize_column_name(requested_name) == key;
  };
  if (is_requested(options.text_column)) return "text";
  if (is_requested(options.id_column)) return "id";
  if (is_requested(options.label_column)) return "label";
  if (std::ranges::any_of(options.rationale_columns, is_requested)) return "rationale";
  if (is_requested_by_name(options.text_column) && std::ranges::contains(kTextColumnNames, key)) return "unused text";
  for (const ColumnNames* names :
       std::array{&kTextColumnNames, &kIdColumnNames, &kLabelColumnNames, &kRationaleColumnNames}) {
    if (std::ranges::contains(*names, key)) return names->front();
  }
  return "";
}

}  // namespace

PostColumns::PostColumns(const Table& table, const ReadOptions& options, bool read_annotations)
    : column_count(table.columns().size()),
      is_escaped(is_xmutest_csv(table)),
      buffered_table_(dynamic_cast<const BufferedTable*>(&table)) {
  const ColumnNames text_path = split_text_path(table, options.text_column);
  text_keys_.assign(text_path.begin() + 1, text_path.end());
  const auto matched_column = find_column_by_role(table, kTextColumnNames, text_path.front());
  if (!matched_column && options.no_header && column_count > 1) {
    throw UserError("{} has {} columns and no header. Choose the posts' column by number, as in --text-column 2.",
                    table.name(), column_count);
  }
  if (!matched_column && (!options.no_header || column_count != 1)) {
    throw UserError(
        "{} has no text column. Its columns are {}. Choose one with --text-column or, if that is a post, pass "
        "--no-header.",
        table.name(), quote_values(table.columns()));
  }
  text_index = matched_column.value_or(0);
  if (const std::string key = normalize_column_name(table.columns()[text_index]);
      key.ends_with("tokens") || key == "words") {
    literal_policy_ = LiteralPolicy::always;
  } else if (!std::ranges::contains(kTextColumnNames, key)) {
    literal_policy_ = LiteralPolicy::if_untyped;
  }
  id_index = find_column_by_role(table, kIdColumnNames, options.id_column);
  if (!id_index && options.id_column.empty()) id_index = find_column(table, "row_key");
  if (!read_annotations) return;
  label_index = find_column_by_role(table, kLabelColumnNames, options.label_column);
  has_label_votes = label_index && normalize_column_name(table.columns()[*label_index]) == "annotators";
  rationale_indices = find_rationale_columns(table, options.rationale_columns);
  for (const size_t column : rationale_indices)
    rationale_states_.push_back({.mask_column = find_mask_column(table, column)});
}

std::string PostColumns::describe_mapping(const Table& table) const {
  if (column_count == 0) return "none";
  std::string description = "text from " + quote(table.columns()[text_index]);
  if (id_index) description += ", id from " + quote(table.columns()[*id_index]);
  if (label_index) description += ", label from " + quote(table.columns()[*label_index]);
  ColumnNames names;
  for (const size_t column : rationale_indices) names.push_back(table.columns()[column]);
  return names.empty() ? description : description + ", rationale from " + quote_values(names);
}

std::string PostColumns::read_text(const Table& table, const Row& row) const {
  if (text_index >= row.cells.size()) {
    throw UserError(
        "{}: the row {} ends before the column {}. If it is the rest of the post above, put that post in quotes; "
        "otherwise delete it.",
        table.origin().format_location(row.line), quote(row.cells.front()), quote(table.columns()[text_index]));
  }
  const std::string& cell = row.cells[text_index];
  const bool is_nested = (text_index < row.is_nested.size() && row.is_nested[text_index]) || !text_keys_.empty();
  const bool may_be_literal = literal_policy_ == LiteralPolicy::always ||
                              (literal_policy_ == LiteralPolicy::if_untyped && row.is_nested.empty());
  const bool is_literal = may_be_literal && is_nested_text(cell, literal_policy_ == LiteralPolicy::always);
  std::string post_text = is_nested || is_literal ? extract_nested_text(cell, table.columns()[text_index], text_keys_,
                                                                        table.origin().format_location(row.line))
                                                  : cell;
  if (post_text.size() > kMaxPostBytes) {
    throw UserError(
        "{}: the post has {} bytes, and the limit is {}. Split it into several, or look for a quote that is closed too "
        "late.",
        table.origin().format_location(row.line), post_text.size(), kMaxPostBytes);
  }
  return post_text;
}

bool PostColumns::is_unannotated_copy(const Row& row, size_t index) const {
  InlineMarkVote& vote = rationale_states_[index].vote;
  const auto add_vote = [&](const Row& voting_row) {
    vote.add_cell(get_cell(voting_row, rationale_indices[index]), get_cell(voting_row, text_index));
  };
  add_vote(row);
  if (vote.is_closed() && !vote.is_inline()) return false;
  if (!is_unmarked_copy(get_cell(row, rationale_indices[index]), get_cell(row, text_index))) return false;
  for (size_t offset = 0; !vote.is_closed(); ++offset) {
    const Row* lookahead_row = buffered_table_ != nullptr ? buffered_table_->peek_row(offset) : nullptr;
    if (lookahead_row == nullptr) break;
    add_vote(*lookahead_row);
  }
  vote.close();
  return vote.is_inline();
}

std::string_view PostColumns::get_rationale_cell(const Row& row, size_t index) const {
  const std::string_view cell = get_cell(row, rationale_indices[index]);
  if (const auto mask_column = rationale_states_[index].mask_column) {
    // Words alone cannot say which occurrence of a repeated word is marked.
    const auto mask = parse_mask(get_cell(row, mask_column));
    return mask && matches_marked_words(cell, get_cell(row, text_index), *mask) ? get_cell(row, mask_column) : cell;
  }
  return !cell.empty() && is_unannotated_copy(row, index) ? "" : cell;
}

std::unique_ptr<Table> open_post_table(const fs::path& path, const ReadOptions& options) {
  const auto get_role = [&](std::string_view name) { return get_column_role(name, options); };
  return std::make_unique<BufferedTable>(
      open_table({.path = path,
                  .format = options.input_format,
                  .encoding = options.encoding,
                  .sheet = options.sheet,
                  .no_header = options.no_header,
                  .allow_plain_text = options.text_column.empty(),
                  .is_known_column = [&](std::string_view name) { return !get_role(name).empty(); },
                  .get_column_role = get_role,
                  .text_column = options.text_column}));
}

std::string get_default_id(const Table& table, const Row& row, size_t post_number) {
  return std::to_string(table.is_plain_text() ? row.line : post_number);
}

}  // namespace xmutest
