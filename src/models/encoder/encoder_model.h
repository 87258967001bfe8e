#pragma once

#include "encoder_hparams.h"
#include "layers/embedding.h"
#include "layers/sequence_model.h"
#include "layers/token_classification_head.h"
#include "layers/weight_loader.h"

namespace xmutest {

/// A bidirectional transformer with a classification head: word embeddings in; hidden states, attention inputs and
/// logits out. The losses, the attributions, `FrozenEncoder` and the masked language model use only this interface.
///
/// The internal weight names are the same in every architecture: `kWordEmbeddingsName` for the word embeddings,
/// `head.dense` and `head.output` for the classification head, and `tagger.*` for the token classification head.
class EncoderModel : public SequenceModel {
 public:
  static constexpr const char* kWordEmbeddingsName = "embeddings.word_embeddings.weight";

  struct Output {
    /// [sequences, num_labels].
    Tensor logits;
    /// [output tokens, hidden_size]: the last layer's hidden states.
    Tensor hidden_states;
    /// [tokens, 3 * hidden_size]: the last layer's queries, keys and values.
    Tensor qkv;
  };

  /// `input_embeddings` is [tokens, embedding size], and replaces the word embeddings of `batch`.
  [[nodiscard]] virtual Output forward(const PackedBatch& batch, const Tensor& input_embeddings,
                                       const SeedGenerator& seed_generator) const = 0;
  /// Runs the first `layer_count` layers and returns no logits, so it also works in a model with no labels.
  [[nodiscard]] virtual Output encode(const PackedBatch& batch, const Tensor& input_embeddings,
                                      const SeedGenerator& seed_generator, int64_t layer_count) const = 0;

  /// Requires an int8 backend. Quantizes the layers, with scales from their activations on `calibration_sequences`.
  virtual void quantize(std::span<const Sequence> calibration_sequences) = 0;
  /// Enables gradients with respect to `input_embeddings` in a model that is not trainable.
  virtual void enable_input_gradients() = 0;

  [[nodiscard]] virtual const EncoderHparams& hparams() const = 0;
  [[nodiscard]] virtual const Embedding& word_embeddings() const = 0;
  /// Valid only if the hyperparameters include a token classification head.
  [[nodiscard]] virtual const TokenClassificationHead& token_head() const = 0;
  /// With LoRA: the weights that are not trained, except the word embeddings.
  [[nodiscard]] virtual const std::vector<WeightLoader::FrozenWeight>& frozen_weights() const = 0;

  [[nodiscard]] PackedBatch pack_batch(std::span<const Sequence> sequences) const {
    return {sequences, backend(), /*row_multiple=*/8};
  }
  /// Looks up the word embeddings of `batch` and calls `forward`.
  [[nodiscard]] Output forward_tokens(const PackedBatch& batch, const SeedGenerator& seed_generator = nullptr) const {
    return forward(batch, word_embeddings().forward(batch.ids), seed_generator);
  }
  [[nodiscard]] Tensor compute_logits(std::span<const Sequence> sequences,
                                      const SeedGenerator& seed_generator) const final {
    return forward_tokens(pack_batch(sequences), seed_generator).logits;
  }
  [[nodiscard]] Losses compute_losses(std::span<const Example* const> examples, const Objective& objective,
                                      const SeedGenerator& seed_generator) const final;

 protected:
  explicit EncoderModel(const Backend& backend)
      : SequenceModel(backend, {}, {.max_inference_tokens = 32768, .max_training_tokens = 16384}) {}
};

}  // namespace xmutest
