#pragma once

#include "dropout.h"

namespace xmutest {

struct LayerNorm {
  Tensor weight, bias;
  double epsilon = 0;

  Tensor operator()(const Tensor& x) const { return at::layer_norm(x, {x.size(1)}, weight, bias, epsilon); }
};

/// The residual stream between an encoder's blocks: [num_tokens, hidden_size].
struct HiddenStates {
  Tensor fp32;
  /// The same values in `Backend::dtype`, as the input of the next matmul.
  Tensor low_precision;
};

/// Returns `norm(dropout(x) + residual)`. `x` and the fp32 `residual` are [num_tokens, hidden_size].
HiddenStates add_layer_norm(const Tensor& x, const Tensor& residual, const LayerNorm& norm, DropoutParams dropout,
                            const Backend& backend);

}  // namespace xmutest
