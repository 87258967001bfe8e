#include "encoder_weights.h"

#include <numeric>

#include "models/lora_adapters.h"
#include "xmutest/inference/manifest.h"

namespace xmutest {
namespace {

void write_word_embeddings(const TensorToSave::Sink& sink, const EncoderModel& encoder) {
  constexpr int64_t kChunkRowCount = 256;
  for (int64_t first_id = 0; first_id < encoder.hparams().vocab_size; first_id += kChunkRowCount) {
    std::vector<int64_t> ids(static_cast<size_t>(std::min(kChunkRowCount, encoder.hparams().vocab_size - first_id)));
    std::ranges::iota(ids, first_id);
    write_floats(sink, encoder.word_embeddings().forward(ids));
  }
}

Tensor apply_calibration(const std::string& name, const Tensor& weight, const Calibration& calibration) {
  return name.starts_with("head.output.") ? weight * calibration.inverse_temperature : weight;
}

}  // namespace

EncoderHparams::TokenHeadType detect_token_head_type(const fs::path& directory) {
  using enum EncoderHparams::TokenHeadType;
  const fs::path heads_path = directory / Manifest::kHeadsFile;
  if (!fs::exists(heads_path)) return none;
  return open_safetensors(heads_path).contains("tagger.gru.weight_ih_l0") ? gru : linear;
}

std::shared_ptr<const WeightSource> open_encoder_weights(const fs::path& directory, const EncoderConfig& config,
                                                         std::shared_ptr<const WeightSource> initializer) {
  StateDict tensors = open_state_dict(directory);
  if (const fs::path heads_path = directory / Manifest::kHeadsFile; fs::exists(heads_path))
    tensors.merge(open_safetensors(heads_path));
  return make_file_weights(
      directory, std::move(tensors),
      {.get_stored_name = [config](const std::string& name) { return config.get_stored_name(name); },
       .prefix = config.architecture().weight_prefix},
      std::move(initializer));
}

void save_encoder(const EncoderModel& encoder, const EncoderConfig& config, const WeightSource& source,
                  const std::string& base_model_name, const fs::path& directory, const Calibration& calibration) {
  const at::NoGradGuard no_grad;
  const EncoderHparams& hparams = encoder.hparams();
  std::vector<TensorToSave> tensors{{.name = config.get_stored_name(EncoderModel::kWordEmbeddingsName),
                                     .shape = {hparams.vocab_size, hparams.get_embedding_size()},
                                     .write = [&](const auto& sink) { write_word_embeddings(sink, encoder); }}};
  std::vector<TensorToSave> token_head_tensors;
  std::vector<TensorToSave> trained_tensors;
  std::map<std::string, Tensor> adapter_weights;
  for (const auto& [name, weight] : get_named_weights(encoder.parameters())) {
    if (name == EncoderModel::kWordEmbeddingsName) continue;
    const TensorToSave tensor =
        prepare_for_saving(config.get_stored_name(name), apply_calibration(name, weight, calibration));
    (name.starts_with("tagger.") ? token_head_tensors : trained_tensors).push_back(tensor);
    if (is_adapter_weight(name)) {
      adapter_weights[name] = weight;
    } else if (!name.starts_with("tagger.")) {
      tensors.push_back(tensor);
    }
  }
  for (const WeightLoader::FrozenWeight& frozen_weight : encoder.frozen_weights()) {
    const auto write_merged_weight = [&](const TensorToSave::Sink& sink) {
      const std::string layer_name = frozen_weight.name.substr(0, frozen_weight.name.rfind(".weight"));
      const Tensor weight = source.read(frozen_weight.name, frozen_weight.shape);
      if (adapter_weights.contains(layer_name + kLoraBSuffix))
        weight.addmm_(adapter_weights[layer_name + kLoraBSuffix].cpu(),
                      adapter_weights[layer_name + kLoraASuffix].cpu(), 1, hparams.lora_config.get_scaling());
      write_floats(sink, weight);
    };
    tensors.push_back({.name = config.get_stored_name(frozen_weight.name),
                       .shape = frozen_weight.shape,
                       .write = write_merged_weight});
  }
  if (!token_head_tensors.empty()) save_safetensors(directory / Manifest::kHeadsFile, token_head_tensors);
  // A subdirectory, because `transformers` would apply adapters that are next to the merged weights a second time.
  if (!adapter_weights.empty())
    save_adapters(directory / Manifest::kAdapterDirectory, trained_tensors, hparams.lora_config, base_model_name);
  save_safetensors(directory / Manifest::kWeightsFile, tensors);
}

}  // namespace xmutest
