#include "lora_adapters.h"

#include <set>

#include "inference/stored_weights.h"
#include "layers/weight_loader.h"
#include "xmutest/inference/manifest.h"
#include "xmutest/inference/model_config.h"

namespace xmutest {
namespace {

constexpr std::string_view kPeftNamePrefix = "base_model.model.";

}  // namespace

void save_adapters(const fs::path& directory, std::vector<TensorToSave> tensors, const LoraConfig& lora_config,
                   const std::string& base_model_name) {
  std::set<std::string> target_modules;
  std::set<std::string> modules_to_save;
  for (TensorToSave& tensor : tensors) {
    const std::string name = std::exchange(tensor.name, std::string(kPeftNamePrefix) + tensor.name);
    if (name.ends_with(kLoraASuffix)) target_modules.insert(name.substr(0, name.rfind(kLoraASuffix)));
    if (is_adapter_weight(name)) continue;
    modules_to_save.insert(name.contains(".pooler.") ? "pooler" : name.substr(0, name.find('.')));
  }
  save_safetensors(directory / Manifest::kAdapterWeightsFile, tensors);
  write_json(directory / Manifest::kAdapterConfigFile, {{"peft_type", "LORA"},
                                                        {"task_type", "SEQ_CLS"},
                                                        {"base_model_name_or_path", base_model_name},
                                                        {"r", lora_config.rank},
                                                        {"lora_alpha", lora_config.alpha},
                                                        {"lora_dropout", lora_config.dropout},
                                                        {"bias", "none"},
                                                        {"inference_mode", true},
                                                        {"modules_to_save", modules_to_save},
                                                        {"target_modules", target_modules}});
}

StoredAdapters StoredAdapters::load(const fs::path& directory) {
  const fs::path path = directory / Manifest::kAdapterConfigFile;
  const ModelConfig config(read_json_object(path), path.string());
  StoredAdapters adapters{.lora_config = {.rank = config.get_size("r", 0), .alpha = config.get("lora_alpha", 8.0)}};
  for (auto& [name, tensor] : open_safetensors(directory / Manifest::kAdapterWeightsFile)) {
    if (name.starts_with(kPeftNamePrefix)) adapters.tensors[name.substr(kPeftNamePrefix.size())] = std::move(tensor);
  }
  return adapters;
}

}  // namespace xmutest
