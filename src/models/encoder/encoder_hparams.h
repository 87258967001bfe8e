#pragma once

#include <cstdint>

#include "xmutest/runtime/layer_configs.h"

namespace xmutest {

struct EncoderHparams {
  enum class TokenHeadType : uint8_t { none, linear, gru };
  enum class HeadActivation : uint8_t { tanh, relu };

  int64_t vocab_size = 0;
  int64_t hidden_size = 0;
  int64_t num_layers = 0;
  int64_t num_heads = 0;
  /// The size of the feed-forward block's hidden layer.
  int64_t intermediate_size = 0;
  int64_t max_position_embeddings = 0;
  /// The position id of a sequence's first token: 0 in BERT, 2 in XLM-R.
  int64_t position_offset = 0;
  /// 0 in a model without token type embeddings.
  int64_t type_vocab_size = 0;
  int64_t num_labels = 0;
  int64_t pad_token_id = 0;
  TokenHeadType token_head_type = TokenHeadType::none;
  double layer_norm_eps = 0;
  /// Applied to the embeddings and to each feed-forward block's output.
  double hidden_dropout = 0;
  /// Applied to the attention probabilities.
  double attention_dropout = 0;
  /// Applied to each attention block's output.
  double attention_output_dropout = 0;
  /// Applied before and after the classification head's dense layer.
  double head_input_dropout = 0;
  double head_dropout = 0;
  HeadActivation head_activation = HeadActivation::tanh;
  /// If positive, the embeddings have this size and a linear layer projects them to `hidden_size`.
  int64_t factorized_embedding_size = 0;
  bool shares_layer_weights = false;
  bool uses_tanh_gelu = false;
  LoraConfig lora_config;

  [[nodiscard]] bool has_factorized_embeddings() const { return factorized_embedding_size > 0; }
  [[nodiscard]] int64_t get_embedding_size() const {
    return has_factorized_embeddings() ? factorized_embedding_size : hidden_size;
  }
  [[nodiscard]] int64_t get_max_sequence_length() const { return max_position_embeddings - position_offset; }
};

}  // namespace xmutest
