#pragma once

#include "token_outputs.h"

namespace xmutest {

/// A masked-LM head in fp32. Its weight names start with `filler.`, and its output weights are tied to the word
/// embeddings.
class MaskedLmHead {
 public:
  MaskedLmHead(const EncoderHparams& hparams, const WeightSource& source, const Backend& backend);

  /// Maps [tokens, hidden_size] to [tokens, vocab_size].
  [[nodiscard]] Tensor compute_logits(const Tensor& hidden_states) const;

 private:
  Linear dense_;
  Activation activation_;
  LayerNorm norm_;
  /// The output layer in chunks of the vocabulary, so that loading never holds two copies of the embedding matrix.
  std::vector<Linear> output_chunks_;
};

/// Returns BERTScore's F1 without IDF weights, from the hidden states of two texts' windows. A window's first and last
/// tokens can be matched but are not scored. Returns 0 if a text has no other tokens.
double compute_bert_score_f1(std::span<const Tensor> candidate_windows, std::span<const Tensor> reference_windows);

}  // namespace xmutest
