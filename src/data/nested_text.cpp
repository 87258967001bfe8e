#include "nested_text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "cells.h"
#include "literal.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

bool is_string(const Literal& value) {
  return value.kind == Literal::Kind::quoted;
}

bool is_null(const Literal& value) {
  return value.kind == Literal::Kind::bare && (value.text == "null" || value.text == "None");
}

bool is_object(const Literal& value) {
  return !value.items.empty() && !value.items.front().key.empty();
}

/// Token ids are not words, and NumPy writes a bare "..." for the items that it omits.
bool is_word_list(const Literal& list) {
  const auto is_word = [](const Literal& item) {
    return is_string(item) || (!item.is_list() && !is_null(item) && item.text != "...");
  };
  const auto is_number = [](const Literal& item) { return !is_string(item) && parse_number(item.text); };
  return std::ranges::all_of(list.items, is_word) &&
         (list.items.empty() || !std::ranges::all_of(list.items, is_number));
}

}  // namespace

bool is_nested_text(std::string_view cell, bool is_token_column) {
  if (is_token_column && (cell.starts_with("['") || cell.starts_with("[\""))) return true;
  const auto value = cell.starts_with('[') || cell.starts_with('{') ? parse_list(cell) : std::nullopt;
  if (!value || is_token_column) return value.has_value();
  if (is_object(*value)) return value->find("text") != nullptr;
  return cell.starts_with('[') && !value->items.empty() && std::ranges::all_of(value->items, is_string);
}

std::string extract_nested_text(std::string_view cell, const std::string& column_name,
                                std::span<const std::string> keys, const std::string& location) {
  if (cell.empty()) return "";
  const auto root = parse_list(cell);
  const Literal* value = root ? &*root : nullptr;
  std::string key_path = column_name;
  for (const std::string& key : keys) {
    value = value != nullptr ? value->find(key) : nullptr;
    if (value == nullptr) {
      throw UserError("{}: {} has no key {}, which --text-column names. The cell is {}.", location, quote(key_path),
                      quote(key), quote(cell));
    }
    key_path += "." + key;
  }
  if (value != nullptr && !value->is_list()) return is_null(*value) ? "" : value->text;
  if (value != nullptr && (is_object(*value) || (keys.empty() && cell.starts_with('{')))) {
    std::vector<std::string> member_keys;
    member_keys.reserve(value->items.size());
    for (const Literal& member : value->items) member_keys.push_back(member.key);
    throw UserError(
        "{}: {} is an object with the keys {}; expected a post. Choose a key, as in --text-column {}.", location,
        quote(key_path), quote_values(member_keys),
        quote(key_path + "." + (member_keys.empty() || value->find("text") != nullptr ? "text" : member_keys.front())));
  }
  if (value == nullptr || !is_word_list(*value)) {
    throw UserError(
        "{}: {} is {}; expected a post or a list of words such as ['you', 'clown']. Correct it, or choose "
        "another column with --text-column.",
        location, quote(key_path), quote(cell));
  }
  std::vector<std::string_view> words;
  words.reserve(value->items.size());
  for (const Literal& item : value->items) words.emplace_back(item.text);
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace xmutest
