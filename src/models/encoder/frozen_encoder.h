#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "encoder_model.h"

namespace xmutest {

/// An encoder that is not trained, so that its hidden states can be cached across epochs.
class FrozenEncoder {
 public:
  /// Caches the hidden states of the first sequences that it encodes, up to `max_cache_bytes`.
  FrozenEncoder(std::unique_ptr<EncoderModel> encoder, size_t max_cache_bytes)
      : encoder_(std::move(encoder)), remaining_bytes_(max_cache_bytes) {}

  /// Returns the last layer's hidden states in the backend's dtype, zero-padded to `row_count` rows. Thread-safe.
  Tensor compute_hidden_states(std::span<const Sequence> sequences, int64_t row_count);
  [[nodiscard]] const EncoderModel& encoder() const { return *encoder_; }

 private:
  std::unique_ptr<EncoderModel> encoder_;
  std::mutex mutex_;
  std::map<std::vector<int32_t>, Tensor> cache_;
  size_t remaining_bytes_;
};

}  // namespace xmutest
