#include "inference/backend_setup.h"
#include "models/encoder/encoder_weights.h"
#include "rnn.h"
#include "training/trainable_model.h"
#include "xmutest/inference/manifest.h"
#include "xmutest/inference/neural_loaders.h"

namespace xmutest {
namespace {

constexpr size_t kMaxVocabSize = 20'000;

size_t get_max_sequence_length(const fs::path& base_directory) {
  return base_directory.empty() ? 512 : read_max_sequence_length(base_directory);
}

/// Loads the tokenizer in `directory` for the encoder in `base_directory` or, if that is empty, for the classifier's
/// word embeddings.
Tokenizer load_tokenizer(const fs::path& directory, const fs::path& base_directory) {
  if (!base_directory.empty())
    return Tokenizer::load_for_embeddings(directory, EncoderConfig::load(base_directory).get_embedding_table());
  const StateDict weights = open_state_dict(directory);
  const auto embedding_entry = weights.find("reader.embeddings.weight");
  // Loading the weights reports a missing tensor or a wrong shape.
  if (embedding_entry == weights.end() || embedding_entry->second.shape.empty()) return Tokenizer::load(directory);
  return Tokenizer::load_for_embeddings(
      directory, {.row_count = static_cast<size_t>(embedding_entry->second.shape[0]), .may_be_padded = false});
}

/// A frozen encoder caches up to `max_cache_bytes` of hidden states.
RnnClassifier::Input make_input(const fs::path& base_directory, const Tokenizer& tokenizer, const Backend& backend,
                                size_t max_cache_bytes) {
  if (base_directory.empty()) return {.vocab_size = static_cast<int64_t>(tokenizer.size())};
  const EncoderConfig encoder_config = EncoderConfig::load(base_directory);
  auto encoder = encoder_config.architecture().make_model(
      encoder_config.get_hparams(0), open_encoder_weights(base_directory, encoder_config), backend, std::nullopt);
  return {.frozen_encoder = std::make_shared<FrozenEncoder>(std::move(encoder), max_cache_bytes)};
}

std::shared_ptr<RnnClassifier> load_rnn(const fs::path& directory, const RnnClassifierConfig& config,
                                        const RnnClassifier::Input& input, const LabelSet& label_set,
                                        const Backend& backend) {
  return std::make_shared<RnnClassifier>(config, input, std::ssize(label_set.names()),
                                         *make_file_weights(directory, open_state_dict(directory), {}), backend,
                                         /*trainable=*/false);
}

class TrainableRnn final : public TrainableModel {
 public:
  explicit TrainableRnn(const TrainingJob& job) : job_(job) {
    max_tokens = get_max_sequence_length(job.model_directory);
    has_slow_first_epoch = !job.model_directory.empty();
    tokenizer = std::make_shared<Tokenizer>(
        job.model_directory.empty()
            ? Tokenizer(train_word_level(collect_words(job.training_posts), kMaxVocabSize), "the vocabulary")
            : load_tokenizer(job.model_directory, job.model_directory));
  }

  const SequenceModel& build_model(const Backend& backend, const std::vector<int64_t>& /*ids*/) override {
    constexpr size_t kMaxCacheBytes = 2'000'000'000;
    input_ = make_input(job_.model_directory, *tokenizer, backend, kMaxCacheBytes);
    model_ = std::make_shared<RnnClassifier>(job_.rnn_config, input_, std::ssize(job_.label_set.names()),
                                             *make_random_weights(job_.seed), backend, /*trainable=*/true);
    return *model_;
  }

  [[nodiscard]] std::unique_ptr<Classifier> make_classifier() const override {
    return std::make_unique<NeuralClassifier>(tokenizer, make_model_callbacks(model_, max_tokens), job_.label_set);
  }

  void save_config(const fs::path& directory) const override { save_custom_config(directory, job_.label_set); }

  void save_weights(const fs::path& directory, const Calibration& /*calibration*/) const override {
    save_safetensors(directory / Manifest::kWeightsFile, prepare_for_saving(model_->parameters()));
  }

  [[nodiscard]] std::vector<std::vector<double>> compute_pooled_outputs(
      const fs::path& directory, std::span<const Sequence> sequences) const override {
    return load_rnn(directory, job_.rnn_config, input_, job_.label_set, model_->backend())
        ->compute_pooled_outputs(sequences);
  }

 private:
  const TrainingJob& job_;
  RnnClassifier::Input input_;
  std::shared_ptr<RnnClassifier> model_;
};

}  // namespace

std::unique_ptr<TrainableModel> make_trainable_rnn(const TrainingJob& job) {
  return std::make_unique<TrainableRnn>(job);
}

std::unique_ptr<Classifier> load_rnn_classifier(const fs::path& directory, const fs::path& base_directory,
                                                const RnnClassifierConfig& config, LabelSet label_set,
                                                const DeviceOptions& device_options,
                                                const FeatureClassifier& feature_classifier) {
  const Backend backend = create_backend(disable_int8(device_options));
  const auto tokenizer = std::make_shared<Tokenizer>(load_tokenizer(directory, base_directory));
  const auto model =
      load_rnn(directory, config, make_input(base_directory, *tokenizer, backend, 0), label_set, backend);
  NeuralClassifier::ModelCallbacks callbacks = make_model_callbacks(model, get_max_sequence_length(base_directory));
  if (feature_classifier) {
    callbacks.classify = [model, feature_classifier](std::span<const TokenIds> windows) {
      std::vector<std::vector<double>> rows = model->compute_pooled_outputs(make_sequences(windows));
      for (std::vector<double>& row : rows) row = feature_classifier(row);
      return rows;
    };
  }
  return std::make_unique<NeuralClassifier>(tokenizer, std::move(callbacks), std::move(label_set));
}

}  // namespace xmutest
