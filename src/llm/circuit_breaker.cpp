#include "circuit_breaker.h"

#include "xmutest/net/retry.h"

namespace xmutest {
namespace {

constexpr size_t kMaxConsecutiveFailures = 20;
constexpr size_t kMaxConsecutiveRateLimits = 5;
/// The breaker opens at this many truncated replies, if they also outnumber complete ones by `kMaxTruncatedRatio`.
constexpr size_t kMinTruncatedCount = 10;
constexpr size_t kMaxTruncatedRatio = 4;

constexpr const char* kFailureMessage = "the server kept failing. Check it, or raise --timeout or --retries.";
constexpr const char* kRateLimitMessage =
    "the server kept answering 429 (rate limit or quota). Set --requests-per-minute, lower --concurrency, or wait "
    "until the quota resets.";
constexpr const char* kTruncationMessage =
    "most replies were truncated at the token limit, which includes any reasoning. Raise --max-tokens, or shorten the "
    "reasoning, as with --request-field reasoning_effort=low.";

}  // namespace

void CircuitBreaker::ReplyCounts::add_reply(const Reply& reply) {
  ++(!reply.is_cacheable ? failed_count : reply.status == LlmStatus::truncated ? truncated_count : complete_count);
}

CircuitBreaker::ReplyCounts CircuitBreaker::sum_counts() const {
  return {.complete_count = cached_counts_.complete_count + fetched_counts_.complete_count,
          .truncated_count = cached_counts_.truncated_count + fetched_counts_.truncated_count,
          .failed_count = fetched_counts_.failed_count};
}

void CircuitBreaker::record_cached_reply(const Reply& reply) {
  const std::scoped_lock lock(mutex_);
  cached_counts_.add_reply(reply);
}

void CircuitBreaker::reset_cached_counts() {
  const std::scoped_lock lock(mutex_);
  cached_counts_ = {};
}

void CircuitBreaker::record_fetched_reply(const Reply& reply, std::optional<long> http_status) {
  const std::scoped_lock lock(mutex_);
  fetched_counts_.add_reply(reply);
  const ReplyCounts counts = sum_counts();
  // A 500 or a client error from a server that answers other posts is specific to this post.
  const bool is_unavailable = !http_status || (is_retryable_status(*http_status) && *http_status != 500);
  if (reply.is_cacheable) {
    consecutive_failure_count_ = consecutive_rate_limit_count_ = 0;
  } else if (http_status == 429) {
    ++rate_limited_count_;
    ++consecutive_rate_limit_count_;
  } else if (is_unavailable || counts.complete_count + counts.truncated_count == 0) {
    ++consecutive_failure_count_;
  }
  if (consecutive_failure_count_ >= kMaxConsecutiveFailures) open_reason_ = kFailureMessage;
  if (consecutive_rate_limit_count_ >= kMaxConsecutiveRateLimits) open_reason_ = kRateLimitMessage;
  if (counts.truncated_count >= kMinTruncatedCount &&
      counts.truncated_count > kMaxTruncatedRatio * counts.complete_count)
    open_reason_ = kTruncationMessage;
}

bool CircuitBreaker::is_open() const {
  const std::scoped_lock lock(mutex_);
  return !open_reason_.empty();
}

std::string CircuitBreaker::describe_failure() const {
  const std::scoped_lock lock(mutex_);
  if (!open_reason_.empty()) return open_reason_;
  // A single 429 can be specific to its post, which may exceed a limit on tokens per minute.
  if (rate_limited_count_ > 1) return kRateLimitMessage;
  const ReplyCounts counts = sum_counts();
  if (counts.failed_count + counts.truncated_count <= counts.complete_count) return "";
  if (counts.truncated_count > counts.failed_count) return kTruncationMessage;
  return rate_limited_count_ == counts.failed_count ? kRateLimitMessage : kFailureMessage;
}

}  // namespace xmutest
