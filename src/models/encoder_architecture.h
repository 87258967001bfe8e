#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "encoder/encoder.h"
#include "xmutest/inference/model_config.h"

namespace xmutest {

/// Replaces the text `internal_text` with `stored_text` in a weight name.
struct WeightNameRule {
  std::string internal_text, stored_text;
};

template <class Model>
std::unique_ptr<EncoderModel> make_encoder_model(const EncoderHparams& hparams,
                                                 const std::shared_ptr<const WeightSource>& weights,
                                                 const Backend& backend,
                                                 const std::optional<std::vector<int64_t>>& trainable_token_ids) {
  return std::make_unique<Model>(hparams, weights, backend, trainable_token_ids);
}

/// How one `model_type` of `transformers` is configured, named and built. To add one, define it in a source file in
/// this directory and list it in encoder_architecture.cpp.
struct EncoderArchitecture {
  std::string model_type;
  /// The `architectures` entry in the config.json of a saved classifier.
  std::string classifier_class;
  /// Reads config.json. Throws on a value that the model does not implement.
  EncoderHparams (*parse_config)(const ModelConfig& config) = nullptr;
  /// Prepended to the name of every weight outside the heads.
  std::string weight_prefix;
  /// For the weights outside the heads. Every rule that matches applies, in order.
  std::vector<WeightNameRule> backbone_name_rules;
  /// For `head.dense`, `head.output` and the masked-LM head's `filler.dense`, `filler.norm` and `filler.bias`.
  std::vector<WeightNameRule> head_name_rules;
  /// An architecture whose layers differ from BERT's names its own `EncoderModel` here.
  decltype(&make_encoder_model<BertEncoder>) make_model = make_encoder_model<BertEncoder>;

  /// Returns the name under which `transformers` stores the weight `internal_name`.
  [[nodiscard]] std::string get_stored_name(std::string internal_name) const;
};

/// Returns the architecture of the `model_type` in `config`. Throws if none is registered.
const EncoderArchitecture& get_encoder_architecture(const ModelConfig& config);

/// Returns true if the activation under `key` is "gelu_new" and false if it is "gelu". Throws on any other.
bool is_tanh_gelu(const ModelConfig& config, const char* key, const std::string& default_activation);

}  // namespace xmutest
