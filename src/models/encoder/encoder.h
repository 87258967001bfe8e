#pragma once

#include <memory>
#include <optional>

#include "encoder_model.h"

namespace xmutest {

/// The post-norm transformer with absolute position embeddings that BERT and its variants share, for both training and
/// inference. Its weights are named as BERT's in `transformers`, without the `bert.` prefix.
class BertEncoder final : public EncoderModel {
 public:
  /// With `trainable_token_ids`, the model is trainable on sequences of those tokens.
  BertEncoder(const EncoderHparams& hparams, const std::shared_ptr<const WeightSource>& source, const Backend& backend,
              const std::optional<std::vector<int64_t>>& trainable_token_ids = std::nullopt);

  [[nodiscard]] Output forward(const PackedBatch& batch, const Tensor& input_embeddings,
                               const SeedGenerator& seed_generator) const override;
  [[nodiscard]] Output encode(const PackedBatch& batch, const Tensor& input_embeddings,
                              const SeedGenerator& seed_generator, int64_t layer_count) const override;
  void quantize(std::span<const Sequence> calibration_sequences) override;
  void enable_input_gradients() override;

  [[nodiscard]] const EncoderHparams& hparams() const override { return hparams_; }
  [[nodiscard]] const Embedding& word_embeddings() const override { return word_embeddings_; }
  [[nodiscard]] const TokenClassificationHead& token_head() const override { return token_head_; }
  [[nodiscard]] const std::vector<WeightLoader::FrozenWeight>& frozen_weights() const override {
    return frozen_weights_;
  }

 private:
  struct Layer {
    Linear qkv, attention_output, up_proj, down_proj;
    LayerNorm attention_norm, output_norm;
  };

  [[nodiscard]] Layer load_layer(WeightLoader& loader, size_t layer_index) const;
  void collect_weights(const WeightLoader& loader, int64_t depth);
  void for_each_layer_linear(void (Linear::*method)());

  EncoderHparams hparams_;
  Embedding word_embeddings_;
  Tensor position_embeddings_;
  /// Undefined in a model without token types.
  Tensor token_type_embeddings_;
  LayerNorm embedding_norm_;
  /// Only with factorized embeddings: from the embedding size to `hidden_size`.
  Linear embedding_projection_;
  /// With `shares_layer_weights`, one layer that runs `num_layers` times.
  std::vector<Layer> layers_;
  Linear head_dense_, head_output_;
  TokenClassificationHead token_head_;
  std::vector<WeightLoader::FrozenWeight> frozen_weights_;
};

}  // namespace xmutest
