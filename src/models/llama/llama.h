#pragma once

#include <memory>

#include "causal_batch.h"
#include "layers/embedding.h"
#include "layers/sequence_model.h"
#include "layers/weight_loader.h"

namespace xmutest {

/// Llama and Mistral, with a classification head on the last token. Weights are named as in `transformers`. Only the
/// LoRA adapters and the head are trainable.
class LlamaModel final : public SequenceModel {
 public:
  /// Every sequence continues `prefix_ids`. Unless `trainable`, the constructor prefills a cache for it.
  LlamaModel(const LlamaHparams& hparams, const std::shared_ptr<const WeightSource>& source, const Backend& backend,
             std::vector<int32_t> prefix_ids, bool trainable);

  [[nodiscard]] Tensor compute_logits(std::span<const Sequence> sequences,
                                      const SeedGenerator& seed_generator) const override;
  /// Returns the size of every layer's seven projections, without their adapters.
  [[nodiscard]] size_t count_projection_bytes() const;

 private:
  struct Layer {
    Tensor input_layernorm, post_attention_layernorm;
    Linear qkv, attention_output, up_proj, down_proj;
    variable_list parameters;
    /// The prefix's queries, keys and values. Undefined before the prefill.
    Tensor prefix_cache;
  };

  /// `qkv_output`, if not null, receives the batch's queries, keys and values.
  Tensor run_layer(const Layer& layer, const Tensor& input, const CausalBatch& batch,
                   const SeedGenerator& seed_generator, Tensor* qkv_output = nullptr) const;
  void prefill_prefix();

  LlamaHparams hparams_;
  std::vector<int32_t> prefix_ids_;
  Embedding word_embeddings_;
  std::vector<Layer> layers_;
  Tensor final_norm_;
  Linear head_;
};

}  // namespace xmutest
