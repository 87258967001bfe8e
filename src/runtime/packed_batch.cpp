#include "packed_batch.h"

#include <algorithm>
#include <numeric>
#include <queue>

namespace xmutest {

Tensor make_index_tensor(std::span<const int64_t> indices, at::Device device) {
  return at::tensor(at::IntArrayRef(indices.data(), indices.size()), at::kLong).to(device);
}

void VarlenLayout::copy_to_device(at::Device device) {
  device_cu_seqlens_k = make_index_tensor(cu_seqlens_k, device).to(at::kInt);
  device_cu_seqlens_q = make_index_tensor(cu_seqlens_q, device).to(at::kInt);
}

PackedBatch::PackedBatch(std::span<const Sequence> sequences, const Backend& backend, size_t row_multiple) {
  std::vector<int64_t> token_positions;
  std::vector<int64_t> output_rows;
  for (const Sequence& sequence : sequences) {
    for (int64_t position = 0; const int32_t id : sequence.ids) {
      if (position == 0 || sequence.output_hidden_states) output_rows.push_back(std::ssize(ids));
      ids.push_back(id);
      token_positions.push_back(position++);
    }
    inner_layer_layout.cu_seqlens_k.push_back(std::ssize(ids));
    last_layer_layout.cu_seqlens_q.push_back(std::ssize(output_rows));
  }
  last_layer_layout.cu_seqlens_k = inner_layer_layout.cu_seqlens_q = inner_layer_layout.cu_seqlens_k;
  for (std::vector<int64_t>* row_values : {&ids, &token_positions, &output_rows}) {
    while (backend.use_cpu_kernels && row_values->size() % row_multiple != 0)
      row_values->push_back(row_values->front());
  }
  inner_layer_layout.output_row_count = std::ssize(ids);
  last_layer_layout.output_row_count = std::ssize(output_rows);
  position_ids = make_index_tensor(token_positions, backend.device);
  output_indices = make_index_tensor(output_rows, backend.device);
  pooled_indices = make_index_tensor(std::span(last_layer_layout.cu_seqlens_q).first(sequences.size()), backend.device);
  if (backend.use_cpu_kernels) return;
  last_layer_layout.query_indices = output_indices;
  inner_layer_layout.copy_to_device(backend.device);
  last_layer_layout.copy_to_device(backend.device);
}

TimeMajorOrder::TimeMajorOrder(std::span<const int64_t> cu_seqlens, at::Device device) {
  std::vector<int64_t> time_major_indices;
  std::vector<int64_t> step_batch_sizes(static_cast<size_t>(cu_seqlens[1] - cu_seqlens[0]));
  for (int64_t step = 0; int64_t& batch_size : step_batch_sizes) {
    for (size_t sequence_index = 0;
         sequence_index + 1 < cu_seqlens.size() && cu_seqlens[sequence_index] + step < cu_seqlens[sequence_index + 1];
         ++sequence_index, ++batch_size) {
      time_major_indices.push_back(cu_seqlens[sequence_index] + step);
    }
    ++step;
  }
  TORCH_CHECK(std::ssize(time_major_indices) == cu_seqlens.back(), "the sequences must be sorted by descending length");
  token_indices = make_index_tensor(time_major_indices, device);
  batch_sizes = make_index_tensor(step_batch_sizes, at::kCPU);
}

int64_t count_tokens(std::span<const Sequence> sequences) {
  int64_t token_count = 0;
  for (const Sequence& sequence : sequences) token_count += std::ssize(sequence.ids);
  return token_count;
}

std::vector<std::vector<size_t>> partition_batches(std::span<const Sequence> sequences, int64_t max_batch_tokens,
                                                   int64_t worker_count) {
  std::vector<size_t> sorted_indices(sequences.size());
  std::iota(sorted_indices.begin(), sorted_indices.end(), 0);
  std::ranges::stable_sort(sorted_indices, std::greater(), [&](size_t i) { return sequences[i].ids.size(); });
  const int64_t batches_per_worker =
      (count_tokens(sequences) + max_batch_tokens * worker_count - 1) / (max_batch_tokens * worker_count);
  std::vector<std::vector<size_t>> batches(static_cast<size_t>(batches_per_worker * worker_count));

  using BatchLoad = std::pair<size_t, size_t>;  // (token count, batch index)
  std::priority_queue<BatchLoad, std::vector<BatchLoad>, std::greater<>> min_heap;
  for (size_t batch_index = 0; batch_index < batches.size(); ++batch_index) min_heap.emplace(0, batch_index);
  for (const size_t sequence_index : sorted_indices) {
    const auto [token_count, batch_index] = min_heap.top();
    min_heap.pop();
    batches[batch_index].push_back(sequence_index);
    min_heap.emplace(token_count + sequences[sequence_index].ids.size(), batch_index);
  }
  return batches;
}

}  // namespace xmutest
