#include "padded_tokens.h"

#include <cmath>

namespace xmutest {

PaddedTokens::PaddedTokens(std::span<const int64_t> lengths, std::span<const int64_t> offsets, at::Device device) {
  const int64_t max_length = std::ranges::max(lengths);
  std::vector<int64_t> interleaved_fields;
  for (size_t sequence_index = 0; const int64_t length : lengths) {
    for (int64_t i = 0; i < max_length && length > 0; ++i) {
      interleaved_fields.insert(interleaved_fields.end(), {offsets[sequence_index] + std::min(i, length - 1),
                                                           i < length ? 1 : 0, i > 0 && i < length - 1 ? 1 : 0});
    }
    ++sequence_index;
  }
  const std::vector<Tensor> fields = make_index_tensor(interleaved_fields, device).view({-1, max_length, 3}).unbind(2);
  token_indices = fields[0];
  attention_mask = fields[1].to(at::kBool);
  word_mask = fields[2].to(at::kBool);
}

Tensor PaddedTokens::gather(const Tensor& packed_rows) const {
  return packed_rows.index_select(0, token_indices.flatten()).unflatten(0, token_indices.sizes()).to(at::kFloat);
}

Tensor PaddedTokens::compute_first_token_attention(const Tensor& qkv, int64_t num_heads) const {
  const Tensor padded_qkv = gather(qkv).unflatten(2, {3, num_heads, -1});
  const Tensor query = padded_qkv.select(2, 0).narrow(1, 0, 1);
  const Tensor scores = (padded_qkv.select(2, 1) * query).sum(3) / std::sqrt(padded_qkv.size(4));
  return scores.masked_fill(~attention_mask.unsqueeze(2), kMaskedLogit).softmax(1);
}

}  // namespace xmutest
