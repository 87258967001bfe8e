#pragma once

#include <span>
#include <string>
#include <vector>

#include "torch.h"

namespace xmutest {

/// The name of a decoder's classification layer, as in `transformers`.
inline constexpr const char* kDecoderHeadName = "score";

/// Provides a model's initial weights by name. The returned tensors are fp32, on the CPU and owned by the caller.
/// Thread-safe.
class WeightSource {
 public:
  WeightSource() = default;
  WeightSource(const WeightSource&) = delete;
  WeightSource& operator=(const WeightSource&) = delete;
  virtual ~WeightSource() = default;

  [[nodiscard]] virtual Tensor read(const std::string& name, at::IntArrayRef shape) const = 0;
  /// Reads only the rows `row_indices` of the matrix `name`, whose full shape is `shape`.
  [[nodiscard]] virtual Tensor read_rows(const std::string& name, at::IntArrayRef shape,
                                         std::span<const int64_t> row_indices) const = 0;
};

/// A trainable tensor.
struct Parameter {
  /// The names of the stored tensors that are concatenated along dimension 0 to form it.
  std::vector<std::string> names;
  /// The tensor that the forward pass uses and for which gradients are computed.
  Tensor value;
  /// The fp32 master copy that the optimizer updates. It aliases `value` if that is fp32.
  Tensor master;
  /// For layer-wise learning rate decay: 0 for the heads, 1 for the last layer, and highest for the embeddings.
  int64_t depth = 0;
};

}  // namespace xmutest
