#pragma once

#include <memory>

#include "layers/lstm.h"
#include "models/encoder/frozen_encoder.h"

namespace xmutest {

/// The CNN and LSTM classifiers, on trained word embeddings or on a frozen encoder. Weight names start with `reader.`.
class RnnClassifier final : public SequenceModel {
 public:
  /// The source of the token vectors: `frozen_encoder` or, if that is null, an embedding with `vocab_size` rows.
  struct Input {
    std::shared_ptr<FrozenEncoder> frozen_encoder;
    int64_t vocab_size = 0;
  };

  RnnClassifier(const RnnClassifierConfig& config, const Input& input, int64_t num_labels, const WeightSource& source,
                const Backend& backend, bool trainable);

  [[nodiscard]] Tensor compute_logits(std::span<const Sequence> sequences,
                                      const SeedGenerator& seed_generator) const override;
  /// Each sequence's pooled vector.
  [[nodiscard]] std::vector<std::vector<double>> compute_pooled_outputs(std::span<const Sequence> sequences) const;

 private:
  [[nodiscard]] Tensor compute_pooled_states(std::span<const Sequence> sequences,
                                             const SeedGenerator& seed_generator) const;
  [[nodiscard]] Tensor convolve_and_pool(const Tensor& x, const PackedBatch& batch) const;

  RnnClassifierConfig config_;
  std::shared_ptr<FrozenEncoder> frozen_encoder_;
  Tensor word_embeddings_;
  std::vector<Lstm> lstms_;
  /// In ascending order of kernel size.
  std::vector<Linear> convolutions_;
  Tensor attention_query_;
  Linear dense_, output_;
};

}  // namespace xmutest
