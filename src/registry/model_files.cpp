#include "xmutest/registry/model_files.h"

#include <algorithm>
#include <array>

#include "xmutest/hub/state_dict.h"
#include "xmutest/inference/model_config.h"
#include "xmutest/models/plugin.h"
#include "xmutest/registry/classifier_types.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {
namespace {

constexpr std::array kAuxiliaryFiles{Manifest::kFileName,          Manifest::kHeadsFile,
                                     Manifest::kNgramTaggerFile,   Manifest::kForestFile,
                                     Manifest::kAdapterConfigFile, Manifest::kAdapterWeightsFile};

/// A `model_type` that no classifier type lists is loaded as an encoder, as in `get_classifier_type`.
void check_architecture(const fs::path& directory) {
  const std::string model_type = ModelConfig::load(directory).get_model_type();
  const auto supports_model_type = [&](const ClassifierType& classifier_type) {
    return std::ranges::contains(classifier_type.architectures, model_type);
  };
  if (model_type != kCustomModelType && std::ranges::none_of(get_classifier_types(), supports_model_type))
    check_encoder_config(directory);
}

}  // namespace

std::vector<const char*> get_model_file_names() {
  std::vector<const char*> names{ModelConfig::kFileName, "adapter/adapter_config.json",
                                 "adapter/adapter_model.safetensors"};
  for (const auto name_group :
       {std::span<const char* const>(kAuxiliaryFiles), get_weight_file_names(), Tokenizer::get_file_names()})
    names.append_range(name_group);
  return names;
}

void check_encoder_config(const fs::path& directory) {
  // This parses and validates the whole configuration, and reads no other file.
  get_neural_plugin().read_max_sequence_length(directory);
}

fs::path locate_model(const std::string& name) {
  return locate_model(name, {});
}

fs::path locate_model(const std::string& name, const ConfigCheck& check_config) {
  std::vector<const char*> file_names(Tokenizer::get_file_names().begin(), Tokenizer::get_file_names().end());
  file_names.append_range(kAuxiliaryFiles);
  return resolve_model_directory(name, file_names, HubConfig::from_environment(), [&](const fs::path& directory) {
    if (check_config) check_config(directory);
    check_architecture(directory);
  });
}

}  // namespace xmutest
