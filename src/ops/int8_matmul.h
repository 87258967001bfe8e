#pragma once

#include "runtime/torch.h"

namespace xmutest {

/// An int8 linear layer with dynamic per-token activation quantization, for the CPU.
///
/// A few outlier channels of an encoder's hidden states are tens of times larger than the rest and would dominate the
/// quantization range. Each channel is therefore centered and partly rescaled, and the inverse transform is folded into
/// the weight and the bias.
class QuantizedLinear {
 public:
  /// `weight` is [out_features, in_features], `bias` [out_features], and `calibration_input` [num_tokens, in_features].
  QuantizedLinear(const Tensor& weight, const Tensor& bias, const Tensor& calibration_input);

  /// `x` is [num_tokens, in_features], in fp32 or bf16. The result has the dtype of the original weight.
  Tensor operator()(const Tensor& x, bool apply_gelu) const;

 private:
  /// [in_features]. The input is transformed to (x - channel_means_) * channel_scales_ before quantization.
  Tensor channel_means_, channel_scales_;
  Tensor weight_;
  /// [out_features].
  Tensor weight_scales_, weight_sums_, zero_point_correction_, bias_;
  at::ScalarType dtype_;
};

}  // namespace xmutest
