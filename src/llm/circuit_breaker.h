#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "xmutest/llm/reply.h"

namespace xmutest {

/// Decides from the replies so far when further requests would be wasted. Thread-safe.
class CircuitBreaker {
 public:
  void record_cached_reply(const Reply& reply);
  void reset_cached_counts();
  /// `http_status` is the last one after all retries, or empty if no response arrived.
  void record_fetched_reply(const Reply& reply, std::optional<long> http_status);

  /// Whether the remaining requests should be skipped.
  [[nodiscard]] bool is_open() const;
  /// The cause and the remedy if the breaker is open or too many replies are missing, else an empty string.
  [[nodiscard]] std::string describe_failure() const;

 private:
  struct ReplyCounts {
    size_t complete_count = 0;
    size_t truncated_count = 0;
    size_t failed_count = 0;

    void add_reply(const Reply& reply);
  };

  /// Returns the totals over cached and fetched replies.
  [[nodiscard]] ReplyCounts sum_counts() const;

  mutable std::mutex mutex_;
  /// Empty while the breaker is closed.
  std::string open_reason_;
  ReplyCounts cached_counts_, fetched_counts_;
  size_t rate_limited_count_ = 0;
  size_t consecutive_failure_count_ = 0;
  size_t consecutive_rate_limit_count_ = 0;
};

}  // namespace xmutest
