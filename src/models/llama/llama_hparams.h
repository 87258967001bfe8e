#pragma once

#include <cstdint>
#include <vector>

#include "xmutest/runtime/layer_configs.h"

namespace xmutest {

struct LlamaHparams {
  int64_t vocab_size = 0;
  int64_t hidden_size = 0;
  int64_t num_layers = 0;
  int64_t num_heads = 0;
  /// Grouped-query attention: each key and value head serves a group of query heads.
  int64_t num_key_value_heads = 0;
  int64_t head_dim = 0;
  /// The size of the feed-forward block's hidden layer.
  int64_t intermediate_size = 0;
  int64_t num_labels = 0;
  double rms_norm_eps = 0;
  /// The rotary embedding's angle per position, for each pair of a head's dimensions.
  std::vector<float> inv_freq;
  LoraConfig lora_config;
  /// Whether training stores only each layer's input, and recomputes the layer in the backward pass.
  bool gradient_checkpointing = false;
};

}  // namespace xmutest
