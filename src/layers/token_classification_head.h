#pragma once

#include "linear.h"
#include "runtime/packed_batch.h"

namespace xmutest {

/// A linear layer on each token's hidden state. In BERT2BERT, a bidirectional GRU precedes it.
struct TokenClassificationHead {
  /// In the parameter order of torch.nn.GRU. Empty if the head has no GRU.
  std::vector<Tensor> gru_weights;
  Linear classifier;

  /// Maps `hidden_states` [num_tokens, hidden_size] to logits [num_tokens]. With a GRU, `cu_seqlens` must delimit
  /// complete sequences, sorted by descending length.
  [[nodiscard]] Tensor operator()(const Tensor& hidden_states, std::span<const int64_t> cu_seqlens) const;
};

}  // namespace xmutest
