#pragma once

#include "runtime/backend.h"

// The operators between a decoder's matmuls. Each returns `backend.dtype` and computes a gradient only for its first
// argument.
namespace xmutest {

/// RMSNorm: x / sqrt(mean(x²) + epsilon) * weight. `x` is fp32 [num_tokens, hidden_size]; `weight` is [hidden_size].
Tensor rms_norm(const Tensor& x, const Tensor& weight, double epsilon, const Backend& backend);

/// Applies rotary position embeddings to the first `num_heads` heads of each row of `qkv`. `cos_sin` is [num_tokens, 2,
/// head_dim / 2]. Element j of a head is paired with element j + head_dim / 2, as in `transformers`.
Tensor apply_rotary_embedding(const Tensor& qkv, const Tensor& cos_sin, int64_t num_heads, const Backend& backend);

/// SwiGLU: silu(x[:, :n]) * x[:, n:], where `x` is [num_tokens, 2 * n].
Tensor silu_and_mul(const Tensor& x, const Backend& backend);

}  // namespace xmutest
