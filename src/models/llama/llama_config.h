#pragma once

#include "llama_hparams.h"
#include "xmutest/inference/model_config.h"

namespace xmutest {

/// The `config.json` of a Llama or a Mistral.
struct LlamaConfig {
  /// Throws, naming the key, on a value that the model does not implement.
  explicit LlamaConfig(const fs::path& directory);

  /// Writes the config.json of a classifier, with `prompt_template` and whether the base weights are quantized to NF4.
  void save(const fs::path& directory, const LabelSet& label_set) const;

  ModelConfig config;
  /// The caller sets the label count and the LoRA rank.
  LlamaHparams hparams;
  /// Includes the prompt's tokens.
  int64_t max_tokens = 0;
  std::string prompt_template;
};

}  // namespace xmutest
