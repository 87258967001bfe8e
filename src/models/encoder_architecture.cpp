#include "encoder_architecture.h"

#include <array>

#include "xmutest/util/error.h"

namespace xmutest {

// The registry. Each entry is defined in the source file that is named after its architecture.
extern const EncoderArchitecture kAlbert, kBert, kDistilBert, kRoberta, kXlmRoberta;
constexpr std::array kEncoderArchitectures{&kAlbert, &kBert, &kDistilBert, &kRoberta, &kXlmRoberta};

const EncoderArchitecture& get_encoder_architecture(const ModelConfig& config) {
  const std::string model_type = config.get_model_type();
  std::vector<std::string> supported_types;
  for (const EncoderArchitecture* architecture : kEncoderArchitectures) {
    if (architecture->model_type == model_type) return *architecture;
    supported_types.push_back(architecture->model_type);
  }
  throw UserError(
      "{}: the architecture {} is not a supported encoder; expected one of {}. A Llama or a Mistral needs --kind "
      "decoder.",
      config.source_name(), quote(model_type), quote_values(supported_types));
}

std::string EncoderArchitecture::get_stored_name(std::string internal_name) const {
  if (internal_name.starts_with("tagger.")) return internal_name;
  for (const auto& [internal_text, stored_text] : head_name_rules) {
    if (internal_name.starts_with(internal_text)) return stored_text + internal_name.substr(internal_text.size());
  }
  for (const auto& [internal_text, stored_text] : backbone_name_rules) {
    if (const size_t offset = internal_name.find(internal_text); offset != std::string::npos)
      internal_name.replace(offset, internal_text.size(), stored_text);
  }
  return weight_prefix + internal_name;
}

bool is_tanh_gelu(const ModelConfig& config, const char* key, const std::string& default_activation) {
  const std::string activation = config.get(key, default_activation);
  if (activation != "gelu" && activation != "gelu_new") config.throw_unsupported_value(key);
  return activation == "gelu_new";
}

}  // namespace xmutest
