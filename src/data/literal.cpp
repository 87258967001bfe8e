#include "literal.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

constexpr std::string_view kOpeningBrackets = "[({";
constexpr std::string_view kClosingBrackets = "])}";
constexpr std::string_view kSeparators = ", \t\r\n";

/// Whether `repr` writes `name(value)` for a NumPy, PyTorch or Python value.
bool is_constructor(std::string_view name) {
  return name == "array" || name == "list" || name == "tensor" || name.starts_with("np.");
}

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : remaining_text_(text) {}

  bool is_at_end() {
    remaining_text_.remove_prefix(std::min(remaining_text_.find_first_not_of(kSeparators), remaining_text_.size()));
    return remaining_text_.empty();
  }

  bool parse_value(Literal& result, int depth) {
    constexpr int kMaxDepth = 16;
    if (is_at_end() || depth > kMaxDepth) return false;
    if (const size_t bracket_index = kOpeningBrackets.find(remaining_text_[0]);
        bracket_index != std::string_view::npos) {
      remaining_text_.remove_prefix(1);
      return parse_items(result, kClosingBrackets[bracket_index], depth);
    }
    if (remaining_text_[0] == '\'' || remaining_text_[0] == '"') return parse_string(result);
    result.text = remaining_text_.substr(0, remaining_text_.find_first_of(", \t\r\n:[](){}'\""));
    remaining_text_.remove_prefix(result.text.size());
    if (!remaining_text_.starts_with('(') || !is_constructor(result.text)) return !result.text.empty();
    Literal arguments;
    if (!parse_value(arguments, depth) || arguments.items.empty()) return false;
    arguments.items.front().key = std::move(result.key);
    result = std::move(arguments.items.front());
    return true;
  }

 private:
  bool consume_if(char expected_character) {
    if (is_at_end() || remaining_text_[0] != expected_character) return false;
    remaining_text_.remove_prefix(1);
    return true;
  }

  bool parse_items(Literal& result, char closing_bracket, int depth) {
    result.kind = Literal::Kind::list;
    while (!consume_if(closing_bracket)) {
      Literal& item = result.items.emplace_back();
      if (!parse_value(item, depth + 1)) return false;
      if (!consume_if(':')) continue;
      item = {.key = std::move(item.text)};
      if (!parse_value(item, depth + 1)) return false;
    }
    return true;
  }

  bool parse_string(Literal& result) {
    result.kind = Literal::Kind::quoted;
    const char quote_character = remaining_text_[0];
    remaining_text_.remove_prefix(1);
    std::u16string utf16_units;  // JSON writes a character beyond U+FFFF as two escapes.
    while (!remaining_text_.empty()) {
      if (parse_numeric_escape(utf16_units)) continue;
      if (!utf16_units.empty()) result.text += utf16_to_utf8(std::exchange(utf16_units, {}));
      const bool is_escaped = remaining_text_[0] == '\\' && remaining_text_.size() > 1;
      const char c = remaining_text_[is_escaped ? 1 : 0];
      remaining_text_.remove_prefix(is_escaped ? 2 : 1);
      if (!is_escaped && c == quote_character) return true;
      const size_t control_index = is_escaped ? std::string_view("ntrbf").find(c) : std::string_view::npos;
      result.text += control_index == std::string_view::npos ? c : "\n\t\r\b\f"[control_index];
    }
    return false;
  }

  bool parse_numeric_escape(std::u16string& utf16_units) {
    const size_t digit_count = remaining_text_.starts_with("\\x")   ? 2
                               : remaining_text_.starts_with("\\u") ? 4
                               : remaining_text_.starts_with("\\U") ? 8
                                                                    : 0;
    uint32_t code_point = 0;
    if (digit_count == 0 || remaining_text_.size() < 2 + digit_count) return false;
    const char* end = &remaining_text_[2] + digit_count;
    if (std::from_chars(&remaining_text_[2], end, code_point, 16).ptr != end || code_point > 0x10FFFF) return false;
    if (code_point > 0xFFFF) utf16_units += static_cast<char16_t>(0xD7C0 + (code_point >> 10U));
    utf16_units += static_cast<char16_t>(code_point > 0xFFFF ? 0xDC00 + (code_point & 0x3FFU) : code_point);
    remaining_text_.remove_prefix(2 + digit_count);
    return true;
  }

  std::string_view remaining_text_;
};

}  // namespace

const Literal* Literal::find(std::string_view member_key) const {
  const auto it = std::ranges::find(items, member_key, &Literal::key);
  return it == items.end() ? nullptr : &*it;
}

std::optional<Literal> parse_list(std::string_view text) {
  LiteralParser parser(text);
  Literal list;
  if (!parser.parse_value(list, 0) || !list.is_list() || !parser.is_at_end()) return std::nullopt;
  return list;
}

}  // namespace xmutest
