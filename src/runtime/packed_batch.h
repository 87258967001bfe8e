#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend.h"

namespace xmutest {

struct Sequence {
  std::span<const int32_t> ids;
  /// Whether the last layer computes the hidden state of every token. Classification needs only the first token's.
  bool output_hidden_states = false;
};

/// The boundaries of the sequences in a packed batch, and of their attention queries.
struct VarlenLayout {
  /// Cumulative sequence lengths: sequence s occupies the rows [cu_seqlens_k[s], cu_seqlens_k[s + 1]).
  std::vector<int64_t> cu_seqlens_k{0};
  /// Cumulative query counts: the first cu_seqlens_q[s + 1] - cu_seqlens_q[s] rows of sequence s are its queries.
  std::vector<int64_t> cu_seqlens_q{0};
  /// Whether attention is masked to keys at or before the query's position. All rows must then be queries.
  bool is_causal = false;
  /// The number of queries plus the number of padding rows after them.
  int64_t output_row_count = 0;
  /// Defined only without the CPU kernels: int32 device copies of both lists, and the row index of each query.
  /// `query_indices` is undefined if all rows are queries.
  Tensor device_cu_seqlens_k, device_cu_seqlens_q, query_indices;

  void copy_to_device(at::Device device);
  [[nodiscard]] size_t sequence_count() const { return cu_seqlens_k.size() - 1; }
  [[nodiscard]] int64_t get_key_count(size_t sequence_index) const {
    return cu_seqlens_k[sequence_index + 1] - cu_seqlens_k[sequence_index];
  }
  [[nodiscard]] int64_t get_query_count(size_t sequence_index) const {
    return cu_seqlens_q[sequence_index + 1] - cu_seqlens_q[sequence_index];
  }
};

/// Sequences concatenated without padding between them, one row per token.
struct PackedBatch {
  /// oneDNN compiles a kernel for each distinct row count. To limit recompilation, the CPU kernels get padding rows,
  /// whose outputs are ignored, up to a multiple of `row_multiple`.
  PackedBatch(std::span<const Sequence> sequences, const Backend& backend, size_t row_multiple = 1);

  std::vector<int64_t> ids;
  /// [num_tokens], restarting at 0 in each sequence.
  Tensor position_ids;
  VarlenLayout inner_layer_layout;
  VarlenLayout last_layer_layout;
  /// [num_outputs]: the indices of the rows that the last layer computes.
  Tensor output_indices;
  /// [batch_size]: the index of each sequence's first token in the last layer's output.
  Tensor pooled_indices;
};

/// The time-major row order of torch.nn.utils.rnn.PackedSequence, which ATen's recurrent operators require: step 0 of
/// every sequence, then step 1, and so on.
struct TimeMajorOrder {
  /// The sequences in `cu_seqlens` must be sorted by descending length.
  TimeMajorOrder(std::span<const int64_t> cu_seqlens, at::Device device);

  [[nodiscard]] Tensor restore_packed_order(const Tensor& time_major_rows) const {
    return time_major_rows.index_select(0, token_indices.argsort());
  }

  Tensor token_indices;
  /// [max_length], on the CPU: the number of sequences at each time step.
  Tensor batch_sizes;
};

/// Partitions `sequences` into micro-batches of at most about `max_batch_tokens` tokens (greedy, longest first).
/// Returns each micro-batch's indices into `sequences`, by descending length. The number of micro-batches is a multiple
/// of `worker_count`, so some may be empty.
std::vector<std::vector<size_t>> partition_batches(std::span<const Sequence> sequences, int64_t max_batch_tokens,
                                                   int64_t worker_count);

int64_t count_tokens(std::span<const Sequence> sequences);

/// Returns `indices` as an int64 tensor on `device`.
Tensor make_index_tensor(std::span<const int64_t> indices, at::Device device);

}  // namespace xmutest
