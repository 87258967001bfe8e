#include "xmutest/util/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>
#include <ranges>
#include <set>

#include "xmutest/util/environment.h"
#include "xmutest/util/log_filter.h"
#include "xmutest/util/sanitize.h"

namespace xmutest {
namespace {

std::atomic<LogLevel> min_log_level = LogLevel::info_once;

spdlog::logger make_logger(const char* pattern) {
  const bool is_color_disabled = !get_env("NO_COLOR").empty();
  spdlog::logger logger("xmutest", std::make_shared<spdlog::sinks::stderr_color_sink_mt>(
                                       is_color_disabled ? spdlog::color_mode::never : spdlog::color_mode::automatic));
  logger.set_pattern(pattern);
  return logger;
}

/// Messages interpolate file names, URLs and servers' text. Line breaks are kept.
std::string sanitize_message(std::string_view message) {
  const auto escape_line = [](const auto& line) { return escape_unprintable(std::string_view(line)); };
  return redact_urls(message | std::views::split('\n') | std::views::transform(escape_line) |
                     std::views::join_with('\n') | std::ranges::to<std::string>());
}

}  // namespace

ScopedLogFilter::ScopedLogFilter(LogLevel min_level) : previous_level_(min_log_level.exchange(min_level)) {}

ScopedLogFilter::~ScopedLogFilter() {
  min_log_level = previous_level_;
}

bool is_logging_to_terminal() {
  return isatty(STDERR_FILENO) != 0 && get_env("TERM") != "dumb";
}

void log_line(LogLevel level, std::string_view message) {
  if (level < min_log_level) return;
  static spdlog::logger info_logger = make_logger("%v");
  static spdlog::logger error_logger = make_logger("%^%l:%$ %v");
  static std::set<std::string> logged_messages;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (level == LogLevel::info_once && !logged_messages.emplace(message).second) return;
  clear_status();
  if (level <= LogLevel::info) {
    info_logger.log(spdlog::level::info, sanitize_message(message));
  } else {
    error_logger.log(level == LogLevel::warning ? spdlog::level::warn : spdlog::level::err, sanitize_message(message));
  }
}

void show_status(std::string_view line) {
  if (is_logging_to_terminal()) {
    // Line wrapping is disabled during the write: only the last row of a wrapped line could be erased.
    fmt::print(stderr, "\r\x1b[K\x1b[?7l{}\x1b[?7h", sanitize_message(line));
  } else {
    log_line(LogLevel::info, line);
  }
}

void clear_status() {
  if (is_logging_to_terminal()) static_cast<void>(std::fputs("\r\x1b[K", stderr));
}

}  // namespace xmutest
