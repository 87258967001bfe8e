#pragma once

#include <string>

#include "models/encoder_architecture.h"
#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {

/// An encoder's `config.json`.
class EncoderConfig {
 public:
  /// Throws, naming the key, on a value that the architecture does not implement.
  static EncoderConfig load(const fs::path& directory) { return EncoderConfig(ModelConfig::load(directory)); }
  /// A BERT small enough to train from scratch in seconds.
  static EncoderConfig make_tiny(size_t vocab_size);

  /// Throws unless the masked-LM head's output weights are tied to the word embeddings.
  void require_tied_embeddings() const { config_.require_value("tie_word_embeddings", true); }
  /// Writes the configuration of a classifier with this encoder.
  void save(const fs::path& directory, const LabelSet& label_set) const;
  /// Returns the name under which `transformers` stores the weight `name`.
  [[nodiscard]] std::string get_stored_name(const std::string& name) const {
    return architecture_->get_stored_name(name);
  }

  [[nodiscard]] EmbeddingTable get_embedding_table() const;
  [[nodiscard]] const EncoderArchitecture& architecture() const { return *architecture_; }
  /// Returns the hyperparameters of a model with `num_labels` outputs. With 0, it has no classification head.
  [[nodiscard]] EncoderHparams get_hparams(size_t num_labels) const;

 private:
  explicit EncoderConfig(ModelConfig config);

  ModelConfig config_;
  const EncoderArchitecture* architecture_;
  EncoderHparams hparams_;
};

}  // namespace xmutest
