#include "number_format.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>

namespace xmutest {
namespace {

constexpr double kSecondsPerDay = 86'400;
constexpr double kMaxSerialDay = 2e6;

/// Returns the first section of `format_code` in lower case, without its literals, colors and conditions. Of an
/// elapsed-time field such as "[h]", the opening bracket stays.
std::string extract_placeholders(std::string_view format_code) {
  std::string placeholders;
  for (size_t index = 0; index < format_code.size() && format_code[index] != ';'; ++index) {
    const char c = format_code[index];
    if (c == '\\' || c == '_' || c == '*') {
      ++index;
    } else if (c == '"' || c == '[') {
      const size_t end = std::min(format_code.find(c == '[' ? ']' : '"', index + 1), format_code.size());
      if (c == '[' && format_code.find_first_not_of("hHmMsS", index + 1) == end) placeholders += '[';
      index = end;
    } else {
      placeholders += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
  }
  return placeholders;
}

std::string format_date(double days, bool is_1904_epoch) {
  using namespace std::chrono;
  sys_days epoch = is_1904_epoch ? 1904y / January / 1 : 1899y / December / 30;
  if (!is_1904_epoch && days < 60) epoch += std::chrono::days(1);  // Serial day 60 is the nonexistent 1900-02-29.
  const sys_seconds time = epoch + seconds(std::llround(days * kSecondsPerDay));
  return days == std::floor(days) ? fmt::format("{:%F}", time) : fmt::format("{:%F %T}", time);
}

std::string format_time(double days, bool has_seconds) {
  const auto seconds = std::llround(days * kSecondsPerDay);
  const std::string time = fmt::format("{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
  return has_seconds || seconds % 60 != 0 ? fmt::format("{}:{:02}", time, seconds % 60) : time;
}

std::string format_percentage(double value, size_t decimal_count) {
  const std::string exact_text = fmt::format("{:.15g}%", value * 100);
  const std::string displayed_text = fmt::format("{:.{}f}%", value * 100, decimal_count);
  return exact_text.size() > displayed_text.size() ? exact_text : displayed_text;
}

}  // namespace

NumberFormat NumberFormat::parse_format_code(std::string_view format_code) {
  constexpr size_t kMaxDecimalCount = 15;
  const std::string placeholders = extract_placeholders(format_code);
  const auto has_any_placeholder = [&](const char* letters) {
    return placeholders.find_first_of(letters) != std::string::npos;
  };
  if (has_any_placeholder("dy")) return {.type = Type::date};
  if (has_any_placeholder("[hs"))
    return {.type = has_any_placeholder("[") ? Type::duration : Type::time, .has_seconds = has_any_placeholder("s")};
  if (has_any_placeholder("m")) return {.type = Type::date};
  if (!has_any_placeholder("%")) return {};
  const std::string fraction = placeholders.substr(std::min(placeholders.find('.'), placeholders.size()));
  return {.type = Type::percentage,
          .decimal_count = std::min(static_cast<size_t>(std::ranges::count(fraction, '0')), kMaxDecimalCount)};
}

NumberFormat NumberFormat::get_builtin_format(unsigned format_id) {
  const auto is_id_in_range = [format_id](unsigned min_id, unsigned max_id) {
    return format_id >= min_id && format_id <= max_id;
  };
  // Ids 27 to 36 and 50 to 58 are Chinese, Japanese and Korean; 59 to 81 are Thai.
  if (format_id == 9 || format_id == 67) return parse_format_code("0%");
  if (format_id == 10 || format_id == 68) return parse_format_code("0.00%");
  if (format_id == 18 || format_id == 20 || format_id == 32 || format_id == 75) return parse_format_code("h:mm");
  if (format_id == 46 || format_id == 79) return parse_format_code("[h]:mm:ss");
  if (format_id == 19 || format_id == 21 || format_id == 33 || is_id_in_range(45, 47) || format_id == 76 ||
      format_id == 78 || format_id == 80) {
    return parse_format_code("h:mm:ss");
  }
  if (is_id_in_range(14, 22) || is_id_in_range(27, 36) || is_id_in_range(50, 58) || is_id_in_range(71, 81))
    return {.type = Type::date};
  return {};
}

std::optional<std::string> NumberFormat::format_value(double value, bool is_1904_epoch) const {
  if (type == Type::percentage) return format_percentage(value, decimal_count);
  if (type == Type::general || !std::isfinite(value) || value < 0 || value >= kMaxSerialDay) return std::nullopt;
  if (type == Type::date && value == 0) return std::nullopt;
  return type == Type::duration || value < 1 ? format_time(value, has_seconds) : format_date(value, is_1904_epoch);
}

}  // namespace xmutest
