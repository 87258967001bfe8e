#pragma once

#include "runtime/torch.h"

// LibTorch's oneDNN operators. They are registered with its dispatcher but have no C++ declarations.
namespace xmutest::onednn {

bool is_available();

/// Returns `weight` reordered into oneDNN's blocked layout.
Tensor pack_weight(const Tensor& weight);
/// Returns x weightᵀ + bias. `x` is [num_tokens, in_features], `weight` is [out_features, in_features] and may be
/// packed, and `bias` is fp32.
Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, bool apply_gelu);

Tensor pack_int8_weight(const Tensor& weight);
/// Returns (x weightᵀ) * scales + bias, cast to `dtype`. `x` is uint8, `weight` is packed int8, and `scales` and `bias`
/// are fp32 [out_features].
Tensor linear_int8(const Tensor& x, const Tensor& weight, const Tensor& scales, const Tensor& bias,
                   at::ScalarType dtype);

}  // namespace xmutest::onednn
