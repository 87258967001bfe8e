#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace xmutest {

class Stopwatch {
 public:
  [[nodiscard]] double get_elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Returns, for example, "under 0.1 s", "4.2 s", "3 min 05 s" or "2 h 10 min".
std::string format_duration(double seconds);
/// Returns, for example, "0.25", "38.5" or "1204".
std::string format_rate(double rate);

/// Reports progress, rate and estimated remaining time: every 0.2 s on a terminal, otherwise every 30 s.
class ProgressBar {
 public:
  /// A `total_count` of 0 means unknown.
  ProgressBar(std::string title, uint64_t total_count, std::string unit);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void advance(uint64_t count);
  void set_title(std::string title) { title_ = std::move(title); }

 private:
  std::string title_;
  std::string unit_;
  uint64_t total_count_;
  uint64_t completed_count_ = 0;
  Stopwatch stopwatch_;
  double last_update_seconds_ = 0;
};

}  // namespace xmutest
