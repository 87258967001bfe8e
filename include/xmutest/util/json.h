#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace xmutest {

/// JSON whose objects preserve key insertion order.
using Json = nlohmann::ordered_json;

/// Copying and printing a value recurse, so its depth must be bounded.
inline constexpr size_t kMaxNestingDepth = 100;

/// `source_name` identifies `text` in error messages.
Json parse_json(std::string_view text, const std::string& source_name);
Json parse_json_object(std::string_view text, const std::string& source_name);
/// Returns the contents of a string, or any other `value` serialized as JSON.
std::string format_scalar(const Json& value);
Json read_json_object(const std::filesystem::path& path);
void write_json(const std::filesystem::path& path, const Json& value);

}  // namespace xmutest
