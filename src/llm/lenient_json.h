#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "xmutest/util/error.h"
#include "xmutest/util/json.h"

// JSON from a server or a model can have any structure. These functions do not throw; callers report a `Status`.
namespace xmutest {

inline Json parse_json_or_null(std::string_view text) {
  try {
    return parse_json(text, "");
  } catch (const UserError&) {
    return nullptr;
  }
}

/// Returns `value[key]`, or null unless `value` is an object with that key.
inline const Json& get_member(const Json& value, const char* key) {
  static const Json kNull;
  const auto it = value.find(key);
  return it == value.end() ? kNull : *it;
}

inline bool is_string_array(const Json& value) {
  return value.is_array() && std::ranges::all_of(value, [](const Json& item) { return item.is_string(); });
}

/// Returns `value[key]` if it is a string, else an empty string.
inline std::string get_string(const Json& value, const char* key) {
  const Json& field = get_member(value, key);
  return field.is_string() ? field.get<std::string>() : "";
}

}  // namespace xmutest
