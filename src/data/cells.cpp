#include "cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "literal.h"
#include "xmutest/data/split.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Parses a NumPy `repr` such as `array([0, 1])` or `[np.int64(0), np.int64(1)]`.
std::optional<std::vector<double>> parse_numpy_numbers(std::string_view cell) {
  const auto list = cell.contains('(') ? parse_list(cell) : std::nullopt;
  return list ? extract_numbers(*list) : std::nullopt;
}

std::string join_marked_words(std::string_view text, const Mask& rationale, std::string_view run_separator) {
  std::string joined_words;
  const std::vector<std::string_view> words = split_words(text);
  for (size_t index = 0; index < std::min(words.size(), rationale.size()); ++index) {
    if (rationale[index] == 0) continue;
    if (!joined_words.empty()) joined_words += rationale[index - 1] != 0 ? " " : run_separator;
    joined_words += words[index];
  }
  return joined_words;
}

}  // namespace

std::optional<std::string> parse_probability_column(std::string_view column) {
  const size_t prefix_length = kProbabilityPrefix.size();
  const bool has_separator =
      column.size() > prefix_length && std::string_view("_ -").contains(column[prefix_length - 1]);
  if (!has_separator ||
      normalize_column_name(column.substr(0, prefix_length)) != normalize_column_name(kProbabilityPrefix))
    return std::nullopt;
  return std::string(column.substr(prefix_length));
}

bool is_xmutest_csv(const Table& table) {
  const auto is_probability_column = [](const std::string& name) { return parse_probability_column(name).has_value(); };
  const bool has_results =
      std::ranges::any_of(table.columns(), is_probability_column) || find_column(table, "marked_words");
  return table.is_delimited() && ((has_results && find_column(table, "precision")) || find_column(table, kSplitColumn));
}

std::optional<double> parse_number(std::string_view text) {
  if (text.size() == 1 && text[0] >= '0' && text[0] <= '9') return text[0] - '0';
  if (text == "true" || text == "True") return 1;
  if (text == "false" || text == "False") return 0;
  const bool is_percentage = text.ends_with('%');
  if (is_percentage) text.remove_suffix(1);
  double value = 0;
  const auto parse_result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (parse_result.ec != std::errc() || parse_result.ptr != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return is_percentage ? value / 100 : value;
}

std::optional<std::vector<double>> extract_numbers(const Literal& list) {
  std::vector<double> numbers;
  for (const Literal& item : list.items) {
    const auto number = parse_number(item.text);
    if (!number || !item.key.empty()) return std::nullopt;
    numbers.push_back(*number);
  }
  return list.is_list() ? std::optional(numbers) : std::nullopt;
}

std::optional<std::vector<double>> parse_numbers(std::string_view cell) {
  std::vector<double> numbers;
  cell = trim(cell);
  const std::string_view original_cell = cell;
  if (cell.size() < 8 && !cell.empty() && cell[0] != '[') {
    const std::string key = normalize_column_name(cell);
    if (key == "n/a" || key == "#n/a" || key == "na" || key == "nan" || key == "none" || key == "null") return numbers;
  }
  if ((cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'))) {
    cell = cell.substr(1, cell.size() - 2);
  }
  const auto is_separator = [](char c) { return c == ',' || (c >= 0 && c <= ' ') || c == '\'' || c == '"'; };
  numbers.reserve(cell.size() / 2 + 1);
  for (size_t start = 0, end = 0; start < cell.size(); start = ++end) {
    while (end < cell.size() && !is_separator(cell[end])) ++end;
    if (end == start) continue;
    if (end == start + 1 && (cell[start] == '0' || cell[start] == '1')) {  // The fast path, for masks.
      numbers.push_back(cell[start] - '0');
      continue;
    }
    const auto number = parse_number(cell.substr(start, end - start));
    if (!number) return parse_numpy_numbers(original_cell);
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<Mask> parse_mask(std::string_view cell) {
  const auto numbers = parse_numbers(cell);
  if (!numbers || !std::ranges::all_of(*numbers, [](double x) { return x == 0 || x == 1; })) return std::nullopt;
  return Mask(numbers->begin(), numbers->end());
}

std::string format_marked_words(std::string_view text, const Mask& rationale) {
  return join_marked_words(text, rationale, "; ");
}

bool matches_marked_words(std::string_view cell, std::string_view text, const Mask& rationale) {
  cell = trim(cell);
  return rationale.size() == count_words(text) &&
         (cell == format_marked_words(text, rationale) || cell == join_marked_words(text, rationale, " "));
}

std::vector<std::string> parse_votes(std::string_view cell, const std::string& location) {
  const auto list = parse_list(cell);
  if (!list)
    throw UserError("{}: {} is not a list of annotators' labels, such as ['hate', 'normal'].", location, quote(cell));
  const auto get_label_literal = [](const Literal& value) {
    return value.find("label") != nullptr ? value.find("label") : &value;
  };
  std::vector<std::string> votes;
  for (const Literal& item : get_label_literal(*list)->items) votes.push_back(get_label_literal(item)->text);
  return votes;
}

}  // namespace xmutest
