#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xmutest {

/// How a worksheet displays a numeric cell (ECMA-376, section 18.8.30).
struct NumberFormat {
  enum class Type : uint8_t { general, date, time, duration, percentage };

  /// Parses a format `format_code` such as "h:mm" or "0.0%".
  static NumberFormat parse_format_code(std::string_view format_code);
  /// Returns the built-in format for a `numFmtId` that the workbook does not define.
  static NumberFormat get_builtin_format(unsigned format_id);

  /// Returns "2024-02-29", "12:30" or "50%", with further digits where the format would round them away.
  /// Returns nothing for a general number, or for a `value` outside the range of dates.
  [[nodiscard]] std::optional<std::string> format_value(double value, bool is_1904_epoch) const;

  Type type = Type::general;
  bool has_seconds = false;
  size_t decimal_count = 0;
};

}  // namespace xmutest
