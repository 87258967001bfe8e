#pragma once

#include <span>
#include <string>
#include <string_view>

// Posts that are stored as a list of words, or inside an object.
namespace xmutest {

/// Whether `cell` is a serialized list of strings, or a serialized object with a key "text". With `is_token_column`,
/// any cell that starts as a list counts, so that a malformed one is reported.
bool is_nested_text(std::string_view cell, bool is_token_column);

/// Follows `keys` into the JSON or Python literal `cell`, and returns the string there or the joined list of words.
/// Throws for any other value, naming `location` and `column_name`.
std::string extract_nested_text(std::string_view cell, const std::string& column_name,
                                std::span<const std::string> keys, const std::string& location);

}  // namespace xmutest
