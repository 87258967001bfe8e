#pragma once

#include "xmutest/util/log.h"

namespace xmutest {

/// Discards log messages below `min_level`, on all threads, until it is destroyed. A terminal still shows the status
/// line.
class ScopedLogFilter {
 public:
  explicit ScopedLogFilter(LogLevel min_level);
  ScopedLogFilter(const ScopedLogFilter&) = delete;
  ScopedLogFilter& operator=(const ScopedLogFilter&) = delete;
  ~ScopedLogFilter();

 private:
  LogLevel previous_level_;
};

}  // namespace xmutest
