#include "xmutest/util/progress.h"

#include <cmath>
#include <utility>

#include "xmutest/util/log.h"

namespace xmutest {

std::string format_duration(double seconds) {
  if (seconds < 0.1) return "under 0.1 s";
  const long rounded_seconds = std::lround(seconds);
  if (rounded_seconds < 10) return fmt::format("{:.1f} s", seconds);
  if (rounded_seconds < 60) return fmt::format("{} s", rounded_seconds);
  if (rounded_seconds < 3600) return fmt::format("{} min {:02} s", rounded_seconds / 60, rounded_seconds % 60);
  return fmt::format("{} h {:02} min", rounded_seconds / 3600, rounded_seconds / 60 % 60);
}

std::string format_rate(double rate) {
  if (rate < 1) return fmt::format("{:.2f}", rate);
  return fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0);
}

ProgressBar::ProgressBar(std::string title, uint64_t total_count, std::string unit)
    : title_(std::move(title)), unit_(std::move(unit)), total_count_(total_count) {}

ProgressBar::~ProgressBar() {
  clear_status();
}

void ProgressBar::advance(uint64_t count) {
  completed_count_ += count;
  const double elapsed_seconds = stopwatch_.get_elapsed_seconds();
  if (completed_count_ == 0 || elapsed_seconds - last_update_seconds_ < (is_logging_to_terminal() ? 0.2 : 30)) return;
  last_update_seconds_ = elapsed_seconds;
  const double rate = static_cast<double>(completed_count_) / elapsed_seconds;
  if (completed_count_ > total_count_) {
    show_status(fmt::format("{}: {} {}, {} a second", title_, completed_count_, unit_, format_rate(rate)));
  } else {
    show_status(fmt::format("{}: {}% of {} {}, {} a second, {} left", title_, 100 * completed_count_ / total_count_,
                            total_count_, unit_, format_rate(rate),
                            format_duration(static_cast<double>(total_count_ - completed_count_) / rate)));
  }
}

}  // namespace xmutest
