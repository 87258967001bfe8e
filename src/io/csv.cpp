#include "xmutest/io/csv.h"

#include <charconv>
#include <cmath>

namespace xmutest {
namespace {

// Apostrophes are skipped too, which makes the escape reversible: '=1 becomes ''=1.
bool is_formula(std::string_view text) {
  const size_t first_offset = text.find_first_not_of("' \n");
  if (first_offset == std::string_view::npos || !std::string_view("=+-@\t\r").contains(text[first_offset]))
    return false;
  double number = 0;  // A negative number is not a formula.
  const char* end = text.data() + text.size();
  return std::from_chars(&text[first_offset], end, number).ptr != end || !std::isfinite(number);
}

}  // namespace

std::string format_csv_line(std::span<const std::string> cells) {
  std::string line;
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) line += ',';
    // Semicolons and tabs are quoted for the spreadsheets that split on them.
    if (!cell.empty() && cell.front() != ' ' && cell.find_first_of(",;\t\"\r\n") == std::string::npos) {
      line += cell;
    } else if (!cell.empty() || cells.size() == 1) {
      line += '"';
      for (const char c : cell) line.append(c == '"' ? 2 : 1, c);
      line += '"';
    }
  }
  return line + '\n';
}

std::string escape_formula(std::string_view text) {
  return (is_formula(text) ? "'" : "") + std::string(text);
}

std::string unescape_formula(std::string_view cell) {
  return std::string(cell.starts_with('\'') && is_formula(cell) ? cell.substr(1) : cell);
}

}  // namespace xmutest
