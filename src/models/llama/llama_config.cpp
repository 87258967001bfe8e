#include "llama_config.h"

#include <cmath>
#include <numbers>

#include "xmutest/tokenizers/tokenizer.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr const char* kPromptKey = "xmutest_prompt";
constexpr const char* kNf4Key = "xmutest_nf4";

/// Applies `rope_scaling` to one inverse frequency. For "llama3", wavelengths above original_max_position_embeddings /
/// low_freq_factor are stretched by `factor`, those below original_max_position_embeddings / high_freq_factor are
/// unchanged, and the rest are interpolated.
double apply_rope_scaling(double frequency, const ModelConfig& rope_config) {
  const auto rope_type = rope_config.get("rope_type", rope_config.get<std::string>("type", "default"));
  if (rope_type == "default") return frequency;
  const double factor = rope_config.get_in_range("factor", 1.0, 1.0, 1e6);
  if (rope_type == "linear") return frequency / factor;
  if (rope_type != "llama3")
    throw UserError("{}: the rope_type {} is not implemented; expected 'default', 'linear' or 'llama3'.",
                    rope_config.source_name(), quote(rope_type));
  const double cycle_count =
      rope_config.get("original_max_position_embeddings", 8192.0) * frequency / (2 * std::numbers::pi);
  const double low_freq_factor = rope_config.get("low_freq_factor", 1.0);
  const double smooth_factor = std::clamp(
      (cycle_count - low_freq_factor) / (rope_config.get("high_freq_factor", 4.0) - low_freq_factor), 0.0, 1.0);
  return frequency * (smooth_factor + (1 - smooth_factor) / factor);
}

std::vector<float> compute_inv_freq(const ModelConfig& config, int64_t head_dim) {
  const ModelConfig rope_config(config.get("rope_parameters", config.get("rope_scaling", Json::object())),
                                config.source_name());
  rope_config.require_value("partial_rotary_factor", 1.0);
  const double theta = rope_config.get("rope_theta", config.get("rope_theta", 10000.0));
  std::vector<float> inv_freq;
  for (int64_t i = 0; i < head_dim; i += 2) {
    const double frequency = std::pow(theta, -static_cast<double>(i) / static_cast<double>(head_dim));
    inv_freq.push_back(static_cast<float>(apply_rope_scaling(frequency, rope_config)));
  }
  return inv_freq;
}

}  // namespace

LlamaConfig::LlamaConfig(const fs::path& directory) : config(ModelConfig::load(directory)) {
  // Sequences never exceed Mistral's `sliding_window`, so attention needs no sliding-window mask.
  constexpr int64_t kMaxSequenceLength = 2048;
  if (config.get_model_type() != "llama" && config.get_model_type() != "mistral") {
    throw UserError("{}: the architecture {} is not a supported decoder; expected a Llama or a Mistral.",
                    config.source_name(), quote(config.get_model_type()));
  }
  config.require_value<std::string>("hidden_act", "silu");
  config.require_value("attention_bias", false);
  config.require_value("mlp_bias", false);
  hparams.vocab_size = config.get_size("vocab_size", 32000);
  hparams.hidden_size = config.get_size("hidden_size", 4096);
  hparams.num_layers = config.get_size("num_hidden_layers", 32, 1, 1000);
  hparams.num_heads = config.get_size("num_attention_heads", 32);
  hparams.num_key_value_heads = config.get_size("num_key_value_heads", hparams.num_heads);
  hparams.head_dim = config.get_size("head_dim", hparams.hidden_size / hparams.num_heads);
  hparams.intermediate_size = config.get_size("intermediate_size", 11008);
  hparams.rms_norm_eps = config.get_rate("rms_norm_eps", 1e-6);
  hparams.lora_config.use_nf4 = config.get(kNf4Key, false);
  if (hparams.num_heads % hparams.num_key_value_heads != 0) config.throw_unsupported_value("num_key_value_heads");
  if (hparams.head_dim % 2 != 0) config.throw_unsupported_value("head_dim");
  hparams.inv_freq = compute_inv_freq(config, hparams.head_dim);
  max_tokens =
      std::min({kMaxSequenceLength, config.get_size("max_position_embeddings", kMaxSequenceLength, 1, INT32_MAX),
                config.get_size("sliding_window", kMaxSequenceLength)});
  prompt_template = config.get(kPromptKey, std::string(kPostPlaceholder));
  if (!is_valid_prompt_template(prompt_template)) config.throw_unsupported_value(kPromptKey);
}

void LlamaConfig::save(const fs::path& directory, const LabelSet& label_set) const {
  const char* class_prefix = config.get_model_type() == "llama" ? "Llama" : "Mistral";
  config.save(directory, label_set,
              {{"architectures", Json::array({fmt::format("{}ForSequenceClassification", class_prefix)})},
               {kPromptKey, prompt_template},
               {kNf4Key, hparams.lora_config.use_nf4}});
}

}  // namespace xmutest
