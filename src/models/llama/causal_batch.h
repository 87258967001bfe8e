#pragma once

#include "llama_hparams.h"
#include "runtime/packed_batch.h"

namespace xmutest {

/// Packed sequences that all continue one shared prefix. The prefix's rows come first, unless its queries, keys and
/// values are cached.
class CausalBatch {
 public:
  CausalBatch(std::span<const int32_t> prefix_ids, bool is_prefix_cached, std::span<const Sequence> sequences,
              const LlamaHparams& hparams, const Backend& backend);

  /// Computes causal attention over the prefix and each sequence. `qkv` starts with the prefix's rows, cached or not.
  [[nodiscard]] Tensor compute_attention(const Tensor& qkv) const;

  std::vector<int64_t> ids;
  Tensor last_token_indices;
  /// [tokens, 2, head_dim / 2]: the cosines and sines of the rotary position embedding.
  Tensor cos_sin;

 private:
  Backend backend_;
  int64_t head_dim_;
  /// The rows of `qkv` in the order that attention reads them: each sequence after its own copy of the prefix.
  Tensor gather_indices_;
  VarlenLayout layout_{.is_causal = true};
  /// Each token's index among the gathered rows.
  Tensor output_indices_;
  /// The head indices of `qkv`, with each key and value head repeated for its group of query heads.
  Tensor head_indices_;
};

}  // namespace xmutest
