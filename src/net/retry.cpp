#include "xmutest/net/retry.h"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <optional>
#include <random>

namespace xmutest {
namespace {

constexpr double kMaxDelaySeconds = 60;

std::optional<double> parse_retry_after(const HttpResponse& response) {
  const auto parse_number = [](const std::string& text) {
    double value = 0;
    const bool is_valid =
        std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc() && value >= 0;
    return is_valid ? std::optional(value) : std::nullopt;
  };
  if (const auto milliseconds = parse_number(response.get_header("retry-after-ms"))) return *milliseconds / 1000;
  const std::string retry_after = response.get_header("retry-after");
  if (const auto delay_seconds = parse_number(retry_after)) return delay_seconds;
  const time_t retry_time = curl_getdate(retry_after.c_str(), nullptr);
  return retry_time < 0 ? std::nullopt : std::optional(std::difftime(retry_time, std::time(nullptr)));
}

}  // namespace

void sleep_until(std::chrono::steady_clock::time_point deadline, const std::stop_token& stop_token) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop_token, deadline, [] { return false; });
}

bool is_retryable_status(long status) {
  return status == 408 || status == 409 || status == 429 || status >= 500;
}

HttpResponse send_with_retries(const RetryPolicy& policy, const std::function<HttpResponse()>& send_attempt) {
  double backoff_seconds = std::chrono::duration<double>(policy.initial_backoff).count();
  for (int attempt_count = 1; attempt_count < policy.max_attempts; ++attempt_count, backoff_seconds *= 2) {
    std::optional<double> retry_after;
    try {
      HttpResponse response = send_attempt();
      if (!is_retryable_status(response.status)) return response;
      retry_after = parse_retry_after(response);
      if (retry_after > kMaxDelaySeconds * (policy.max_attempts - attempt_count)) return response;
    } catch (const NetworkError&) {
      retry_after.reset();
    }
    // Jitter desynchronizes the retries of requests that failed at the same time.
    std::random_device random_source;
    const double delay_seconds =
        retry_after.value_or(backoff_seconds * std::uniform_real_distribution(0.75, 1.25)(random_source));
    const std::chrono::duration<double> delay(std::clamp(delay_seconds, 0.0, kMaxDelaySeconds));
    sleep_until(std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::milliseconds>(delay),
                policy.stop_token);
  }
  return send_attempt();
}

}  // namespace xmutest
