#pragma once

#include <cstdint>
#include <vector>

namespace xmutest {

/// LoRA: the base weight W is frozen, and a linear layer computes `x Wᵀ + alpha / rank · dropout(x) Aᵀ Bᵀ`.
struct LoraConfig {
  /// 0 disables LoRA.
  int64_t rank = 0;
  double alpha = 0;
  double dropout = 0;
  /// QLoRA: whether W is quantized to 4-bit NormalFloat.
  bool use_nf4 = false;

  [[nodiscard]] double get_scaling() const { return alpha / static_cast<double>(rank); }
};

/// A small classifier over token embeddings: LSTM layers, pooling, dropout, a dense layer and an output layer.
struct RnnClassifierConfig {
  struct LstmConfig {
    /// Per direction. Must be a multiple of 32.
    int64_t hidden_size = 0;
    bool bidirectional = true;
    /// The dropout probability of the layer's input.
    double dropout = 0;
  };
  enum class Pooling : uint8_t {
    /// The final hidden state of each direction of the last LSTM layer.
    last_hidden_state,
    /// The mean of the tokens, weighted by one learned attention head.
    attention,
    /// Max pooling over convolutions with 128 filters for each of the kernel sizes 3, 4 and 5.
    convolution,
  };

  std::vector<LstmConfig> lstm_layers;
  Pooling pooling = Pooling::last_hidden_state;
  double dropout = 0;
  /// The output size of the dense layer, or 0 for no dense layer.
  int64_t dense_size = 0;
};

}  // namespace xmutest
