#pragma once

#include <functional>

#include "runtime/torch.h"

namespace xmutest {

using TensorFunction = std::function<Tensor(const Tensor&)>;

/// Returns `forward(x)` with a custom vector-Jacobian product: the gradient of `x` is `backward(grad_output)`. No other
/// tensor gets a gradient, and no activation is saved.
Tensor apply_custom_vjp(const Tensor& x, const TensorFunction& forward, TensorFunction backward);

/// Gradient checkpointing: returns `block(x)` without saving its activations, and runs `block` again in the backward
/// pass, so it must be deterministic. `parameters` must list every tensor that it uses and that requires a gradient.
Tensor run_with_checkpointing(const Tensor& x, variable_list parameters, TensorFunction block);

}  // namespace xmutest
