#pragma once

#include "runtime/packed_batch.h"
#include "weight_loader.h"

namespace xmutest {

/// One LSTM layer over a packed batch, with a single bias. The gate order is that of torch.nn.LSTM: input, forget,
/// cell, output.
class Lstm {
 public:
  /// Reads `NAME.forward.input` and `NAME.forward.state.weight`, and the same for `backward`.
  Lstm(WeightLoader& loader, const std::string& name, int64_t input_size, RnnClassifierConfig::LstmConfig config,
       const Backend& backend);

  /// Maps `x` [num_tokens, input_size] to fp32 [num_tokens, num_directions * hidden_size]. The sequences of `layout`
  /// must be sorted by descending length.
  Tensor operator()(const Tensor& x, const VarlenLayout& layout) const;

 private:
  /// Projects the input to [num_tokens, num_directions * 4 * hidden_size].
  Linear input_projection_;
  /// For each direction, [4 * hidden_size, hidden_size].
  std::vector<Tensor> recurrent_weights_;
  Backend backend_;
};

}  // namespace xmutest
