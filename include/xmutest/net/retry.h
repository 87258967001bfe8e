#pragma once

#include <chrono>
#include <functional>
#include <stop_token>

#include "xmutest/net/http.h"

namespace xmutest {

struct RetryPolicy {
  int max_attempts = 5;
  std::chrono::milliseconds initial_backoff{250};
  /// A stop request interrupts the delay between attempts.
  std::stop_token stop_token;
};

/// Whether `status` is 408, 409, 429 or 5xx.
bool is_retryable_status(long status);

/// Calls `send_attempt`, retrying after a NetworkError or a retryable status. The delay is the server's Retry-After or
/// else exponential backoff with jitter, capped at 60 s. A response whose Retry-After exceeds the maximum total of the
/// remaining delays is returned without a retry.
HttpResponse send_with_retries(const RetryPolicy& policy, const std::function<HttpResponse()>& send_attempt);

/// Sleeps until `deadline`, or until `stop_token` is signaled.
void sleep_until(std::chrono::steady_clock::time_point deadline, const std::stop_token& stop_token);

}  // namespace xmutest
