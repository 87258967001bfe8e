#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace xmutest {

/// `info_once` is `info` with repeated messages suppressed, for example for how a file is parsed.
enum class LogLevel : uint8_t { info_once, info, warning, error };

/// Clears any status line, then writes `message` to standard error.
void log_line(LogLevel level, std::string_view message);

template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_line(LogLevel::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_info_once(fmt::format_string<Args...> format, Args&&... args) {
  log_line(LogLevel::info_once, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_line(LogLevel::warning, fmt::format(format, std::forward<Args>(args)...));
}

/// Displays `line` as the status line. On a terminal the next output overwrites it; otherwise it is logged normally.
void show_status(std::string_view line);
void clear_status();
bool is_logging_to_terminal();

}  // namespace xmutest
