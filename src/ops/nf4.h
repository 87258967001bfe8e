#pragma once

#include "runtime/backend.h"

namespace xmutest {

/// A matrix in the 4-bit NormalFloat of "QLoRA: Efficient Finetuning of Quantized LLMs". Each block of 64 weights is
/// divided by its largest magnitude, and each weight rounded to one of 16 quantiles of a normal distribution.
struct Nf4Tensor {
  /// uint8 [out_features, in_features / 2]: two 4-bit codes per byte, the first in the high bits.
  Tensor codes;
  /// fp32 [num_blocks]: the absolute maximum of each block.
  Tensor scales;

  /// `weight` is fp32 [out_features, in_features], and its element count must be a multiple of 64.
  static Nf4Tensor quantize(const Tensor& weight);
  [[nodiscard]] Tensor dequantize(const Backend& backend) const;
};

}  // namespace xmutest
