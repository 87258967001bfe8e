#include "inference/backend_setup.h"
#include "inference/stored_weights.h"
#include "llama.h"
#include "llama_config.h"
#include "models/lora_adapters.h"
#include "training/trainable_model.h"
#include "xmutest/inference/neural_loaders.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

const WeightNameMap kWeightNameMap{.prefix = "model."};

/// A model's tokenizer with the prompt template applied.
struct PromptTokenizer {
  PromptTokenizer(const fs::path& directory, const LlamaConfig& config)
      : tokenizer(std::make_shared<Tokenizer>(
            Tokenizer::load_for_embeddings(directory, {.row_count = static_cast<size_t>(config.hparams.vocab_size)}))),
        prefix_ids(tokenizer->apply_prompt_template(config.prompt_template)) {
    constexpr size_t kMinPostTokens = 8;
    const size_t prompt_token_count = prefix_ids.size() + tokenizer->count_special_tokens();
    if (std::cmp_greater(prompt_token_count + kMinPostTokens, config.max_tokens))
      throw UserError(
          "the prompt takes {} of the model's {} tokens, but must leave at least {} for the post. Shorten "
          "--hypothesis.",
          prompt_token_count, config.max_tokens, kMinPostTokens);
    max_tokens = static_cast<size_t>(config.max_tokens) - prefix_ids.size();
  }

  std::shared_ptr<Tokenizer> tokenizer;
  TokenIds prefix_ids;
  size_t max_tokens = 0;
};

class TrainableDecoder final : public TrainableModel {
 public:
  explicit TrainableDecoder(const TrainingJob& job) : job_(job), config_(job.model_directory) {
    // At this size, the activations of one step take about 2 GB.
    constexpr int64_t kCheckpointingThreshold = 150'000;
    config_.prompt_template = job.prompt_template;
    LlamaHparams& hparams = config_.hparams;
    hparams.num_labels = std::ssize(job.label_set.names());
    hparams.lora_config = job.lora_config;
    hparams.gradient_checkpointing =
        job.gradient_checkpointing ||
        hparams.num_layers * (hparams.hidden_size + hparams.intermediate_size) > kCheckpointingThreshold;
    PromptTokenizer prompt_tokenizer(job.model_directory, config_);
    tokenizer = std::move(prompt_tokenizer.tokenizer);
    max_tokens = prompt_tokenizer.max_tokens;
    prefix_ids_ = std::move(prompt_tokenizer.prefix_ids);
  }

  const SequenceModel& build_model(const Backend& backend, const std::vector<int64_t>& /*ids*/) override {
    const auto weights = make_file_weights(job_.model_directory, open_state_dict(job_.model_directory), kWeightNameMap,
                                           make_random_weights(job_.seed));
    model_ = std::make_shared<LlamaModel>(config_.hparams, add_lora_adapters(weights, job_.seed), backend, prefix_ids_,
                                          /*trainable=*/true);
    log_info("{}: the frozen projections take {:.0f} MB{}.", job_.title,
             static_cast<double>(model_->count_projection_bytes()) / 1e6,
             config_.hparams.gradient_checkpointing ? ", and gradient checkpointing is on" : "");
    return *model_;
  }

  [[nodiscard]] std::unique_ptr<Classifier> make_classifier() const override {
    return std::make_unique<NeuralClassifier>(tokenizer, make_model_callbacks(model_, max_tokens), job_.label_set);
  }

  void save_config(const fs::path& directory) const override { config_.save(directory, job_.label_set); }

  void save_weights(const fs::path& directory, const Calibration& /*calibration*/) const override {
    save_adapters(directory, prepare_for_saving(model_->parameters()), job_.lora_config, job_.base_model_name);
  }

 private:
  const TrainingJob& job_;
  LlamaConfig config_;
  TokenIds prefix_ids_;
  std::shared_ptr<LlamaModel> model_;
};

}  // namespace

std::unique_ptr<TrainableModel> make_trainable_decoder(const TrainingJob& job) {
  return std::make_unique<TrainableDecoder>(job);
}

// The adapters are not merged into the base weights, because bf16 rounding would lose most of their small updates.
std::unique_ptr<Classifier> load_decoder_classifier(const fs::path& directory, const fs::path& base_directory,
                                                    LabelSet label_set, const DeviceOptions& device_options) {
  const LlamaConfig config(directory);
  LlamaHparams hparams = config.hparams;
  hparams.num_labels = std::ssize(label_set.names());
  StateDict tensors;
  if (!base_directory.empty()) {
    StoredAdapters adapters = StoredAdapters::load(directory);
    tensors = std::move(adapters.tensors);
    adapters.lora_config.use_nf4 = hparams.lora_config.use_nf4;
    hparams.lora_config = adapters.lora_config;
  }
  tensors.merge(open_state_dict(base_directory.empty() ? directory : base_directory));
  const PromptTokenizer prompt_tokenizer(directory, config);
  const auto model =
      std::make_shared<LlamaModel>(hparams, make_file_weights(directory, std::move(tensors), kWeightNameMap),
                                   create_backend(disable_int8(device_options)), prompt_tokenizer.prefix_ids, false);
  return std::make_unique<NeuralClassifier>(
      prompt_tokenizer.tokenizer, make_model_callbacks(model, prompt_tokenizer.max_tokens), std::move(label_set));
}

}  // namespace xmutest
