#include "causal_batch.h"

#include <numeric>

#include "ops/attention.h"

namespace xmutest {

CausalBatch::CausalBatch(std::span<const int32_t> prefix_ids, bool is_prefix_cached,
                         std::span<const Sequence> sequences, const LlamaHparams& hparams, const Backend& backend)
    : backend_(backend), head_dim_(hparams.head_dim) {
  constexpr size_t kRowMultiple = 16;  // See the constructor of `PackedBatch`.
  if (!is_prefix_cached) ids.assign(prefix_ids.begin(), prefix_ids.end());
  std::vector<int64_t> position_ids(ids.size());
  std::iota(position_ids.begin(), position_ids.end(), 0);
  std::vector<int64_t> output_indices = position_ids;
  std::vector<int64_t> last_token_rows;
  std::vector<int64_t> gather_indices;
  const int64_t prefix_length = std::ssize(prefix_ids);
  for (int64_t next_row = prefix_length; const Sequence& sequence : sequences) {
    ids.insert(ids.end(), sequence.ids.begin(), sequence.ids.end());
    last_token_rows.push_back(std::ssize(ids) - 1);
    for (int64_t position = 0; position < prefix_length; ++position) gather_indices.push_back(position);
    for (int64_t position = prefix_length; position < prefix_length + std::ssize(sequence.ids); ++position) {
      position_ids.push_back(position);
      output_indices.push_back(std::ssize(gather_indices));
      gather_indices.push_back(next_row++);
    }
    layout_.cu_seqlens_k.push_back(std::ssize(gather_indices));
  }
  layout_.cu_seqlens_q = layout_.cu_seqlens_k;
  layout_.output_row_count = std::ssize(gather_indices);
  if (!backend.use_cpu_kernels) layout_.copy_to_device(backend.device);
  gather_indices_ = make_index_tensor(gather_indices, backend.device);
  const Tensor key_head_indices = (at::arange(hparams.num_key_value_heads) + hparams.num_heads)
                                      .repeat_interleave(hparams.num_heads / hparams.num_key_value_heads);
  head_indices_ =
      at::cat({at::arange(hparams.num_heads), key_head_indices, key_head_indices + hparams.num_key_value_heads})
          .to(backend.device);

  ids.resize((ids.size() + kRowMultiple - 1) / kRowMultiple * kRowMultiple, ids.front());
  position_ids.resize(ids.size());
  output_indices.resize(ids.size());
  last_token_indices = make_index_tensor(last_token_rows, backend.device);
  output_indices_ = make_index_tensor(output_indices, backend.device);
  const Tensor angles =
      at::outer(make_index_tensor(position_ids, at::kCPU).to(at::kFloat), at::tensor(hparams.inv_freq));
  cos_sin = at::stack({angles.cos(), angles.sin()}, 1).to(backend.device);
}

Tensor CausalBatch::compute_attention(const Tensor& qkv) const {
  const Tensor expanded_qkv =
      qkv.index_select(0, gather_indices_).unflatten(1, {-1, head_dim_}).index_select(1, head_indices_);
  return xmutest::varlen_attention(expanded_qkv.flatten(1), layout_, head_indices_.size(0) / 3, {}, backend_)
      .index_select(0, output_indices_);
}

}  // namespace xmutest
