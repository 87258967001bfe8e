#pragma once

#include <cstdint>
#include <mutex>

namespace xmutest {

/// The maximum token count of one micro-batch, adapted to the device's free memory. Thread-safe.
class BatchTokenLimit {
 public:
  [[nodiscard]] int64_t get_max_tokens() const {
    const std::scoped_lock lock(mutex_);
    return max_tokens_;
  }

  /// Sets the limit to half of `token_count`, the size of a micro-batch that ran out of memory.
  void record_out_of_memory(int64_t token_count) {
    const std::scoped_lock lock(mutex_);
    max_tokens_ = token_count / 2;
    success_count_ = 0;
  }

  /// Doubles the limit after every kSuccessesPerIncrease consecutive successes, since another process may have freed
  /// its memory. If it has not, the cost is one failed micro-batch in that many.
  void record_success() {
    const std::scoped_lock lock(mutex_);
    if (++success_count_ % kSuccessesPerIncrease == 0 && max_tokens_ <= INT64_MAX / 2) max_tokens_ *= 2;
  }

 private:
  static constexpr int64_t kSuccessesPerIncrease = 32;

  mutable std::mutex mutex_;
  int64_t max_tokens_ = INT64_MAX;
  int64_t success_count_ = 0;
};

}  // namespace xmutest
