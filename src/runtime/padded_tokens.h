#pragma once

#include "packed_batch.h"

namespace xmutest {

/// Indices and masks that convert sequences of a packed batch to a padded [batch_size, max_length] layout.
struct PaddedTokens {
  /// The logit of a masked position, whose softmax probability is 0.
  static constexpr double kMaskedLogit = -1e30;

  /// `lengths` and `offsets` hold each sequence's token count and first row. Sequences of length 0 are omitted.
  PaddedTokens(std::span<const int64_t> lengths, std::span<const int64_t> offsets, at::Device device);

  /// Gathers `packed_rows` [num_tokens, ...] into an fp32 tensor [batch_size, max_length, ...].
  [[nodiscard]] Tensor gather(const Tensor& packed_rows) const;
  /// Returns the attention weights of each sequence's first token, [batch_size, max_length, num_heads]. `qkv` is
  /// [num_tokens, 3 * hidden_size].
  [[nodiscard]] Tensor compute_first_token_attention(const Tensor& qkv, int64_t num_heads) const;

  Tensor token_indices;
  Tensor attention_mask;
  /// `attention_mask` without each sequence's first and last token, which are special tokens.
  Tensor word_mask;
};

}  // namespace xmutest
