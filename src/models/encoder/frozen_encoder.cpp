#include "frozen_encoder.h"

#include "token_outputs.h"

namespace xmutest {

Tensor FrozenEncoder::compute_hidden_states(std::span<const Sequence> sequences, int64_t row_count) {
  const auto make_cache_key = [](const Sequence& sequence) {
    return std::vector(sequence.ids.begin(), sequence.ids.end());
  };
  std::vector<Tensor> sequence_states;
  std::vector<Sequence> cache_misses;
  std::unique_lock lock(mutex_);
  for (const Sequence& sequence : sequences) {
    const auto it = cache_.find(make_cache_key(sequence));
    sequence_states.push_back(it == cache_.end() ? Tensor() : it->second);
    if (it == cache_.end()) cache_misses.push_back(sequence);
  }
  lock.unlock();
  const std::vector<Tensor> miss_states = compute_token_states(*encoder_, cache_misses, encoder_->hparams().num_layers);
  lock.lock();
  for (size_t miss_index = 0; Tensor& states : sequence_states) {
    if (states.defined()) continue;
    states = miss_states[miss_index].to(encoder_->backend().dtype);
    if (states.nbytes() <= remaining_bytes_ && cache_.emplace(make_cache_key(cache_misses[miss_index]), states).second)
      remaining_bytes_ -= states.nbytes();
    ++miss_index;
  }
  lock.unlock();
  sequence_states.push_back(
      sequence_states[0].new_zeros({row_count - count_tokens(sequences), sequence_states[0].size(1)}));
  return at::cat(sequence_states);
}

}  // namespace xmutest
