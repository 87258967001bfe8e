#include "encoder_config.h"

#include <array>
#include <utility>

namespace xmutest {

EncoderConfig::EncoderConfig(ModelConfig config)
    : config_(std::move(config)),
      architecture_(&get_encoder_architecture(config_)),
      hparams_(architecture_->parse_config(config_)) {}

EncoderConfig EncoderConfig::make_tiny(size_t vocab_size) {
  const Json json{{"model_type", "bert"},          {"vocab_size", vocab_size}, {"hidden_size", 128},
                  {"num_hidden_layers", 2},        {"num_attention_heads", 4}, {"intermediate_size", 512},
                  {"max_position_embeddings", 256}};
  return EncoderConfig(ModelConfig(json, "the tiny encoder"));
}

// The tiny encoder has exactly one row for each token of its trained vocabulary.
EmbeddingTable EncoderConfig::get_embedding_table() const {
  const auto get_dimensions = [](const EncoderHparams& hparams) {
    return std::array{hparams.hidden_size, hparams.num_layers, hparams.num_heads, hparams.intermediate_size,
                      hparams.max_position_embeddings};
  };
  const bool is_tiny = get_dimensions(hparams_) == get_dimensions(make_tiny(1).hparams_) &&
                       config_.get<std::string>("transformers_version", "").empty();
  return {.row_count = static_cast<size_t>(hparams_.vocab_size), .may_be_padded = !is_tiny};
}

EncoderHparams EncoderConfig::get_hparams(size_t num_labels) const {
  EncoderHparams hparams = hparams_;
  hparams.num_labels = static_cast<int64_t>(num_labels);
  return hparams;
}

void EncoderConfig::save(const fs::path& directory, const LabelSet& label_set) const {
  config_.save(
      directory, label_set,
      {{"model_type", architecture_->model_type}, {"architectures", Json::array({architecture_->classifier_class})}});
}

}  // namespace xmutest
