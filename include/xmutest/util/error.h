#pragma once

#include <fmt/format.h>

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace xmutest {

/// Invalid input or options. The message gives the location, the actual value, the expected value and the remedy.
class UserError : public std::runtime_error {
 public:
  template <class... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Formats `value` for a message: in single quotes, truncated to about 120 bytes, with control characters escaped.
std::string quote(std::string_view value);

/// Returns the first 12 `values`, quoted and comma-separated, followed by the number omitted.
std::string quote_values(std::span<const std::string> values);

/// Returns " Did you mean 'x'?" for the candidate with the smallest edit distance to `word`, or "" if that distance
/// exceeds max(2, word.size() / 2).
std::string format_suggestion(std::string_view word, std::span<const std::string> candidates);

}  // namespace xmutest
