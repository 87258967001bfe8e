#pragma once

#include <span>
#include <string>
#include <string_view>

namespace xmutest {

/// Formats `cells` as one CSV record, including the line terminator.
std::string format_csv_line(std::span<const std::string> cells);

/// Prepends an apostrophe if a spreadsheet would evaluate `text` as a formula. `unescape_formula` is the inverse.
std::string escape_formula(std::string_view text);
std::string unescape_formula(std::string_view cell);

}  // namespace xmutest
