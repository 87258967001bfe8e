#pragma once

#include "xmutest/hub/state_dict.h"
#include "xmutest/runtime/layer_configs.h"

// LoRA adapters in the file format of Python's `peft`.
namespace xmutest {

/// `tensors` are the adapters and the head, named as in `transformers`. `base_model_name` is the model that they adapt.
void save_adapters(const fs::path& directory, std::vector<TensorToSave> tensors, const LoraConfig& lora_config,
                   const std::string& base_model_name);

struct StoredAdapters {
  static StoredAdapters load(const fs::path& directory);

  /// Named as in `transformers`.
  StateDict tensors;
  LoraConfig lora_config;
};

}  // namespace xmutest
