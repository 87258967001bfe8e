#include <future>

#include "encoder_weights.h"
#include "inference/backend_setup.h"
#include "integrated_gradients.h"
#include "training/trainable_model.h"
#include "xmutest/inference/neural_loaders.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Calibrates the int8 scales on fixed texts, so that a post's result does not depend on the other posts in its file.
void calibrate_and_quantize(EncoderModel& encoder, Tokenizer& tokenizer) {
  constexpr std::array kCalibrationTexts{
      "@sam Honestly, what a useless clown. Nobody asked for your stupid opinion, so go away!!",
      "The match starts at 7:30 on Sunday, and I hope that the rain keeps off #cricket 😀",
      "तुम जैसे बेवकूफ़ से बात करना ही बेकार है, पहले पढ़ना सीखो",
      "ఈ సినిమా చాలా బాగుంది, మీరు కూడా తప్పకుండా చూడండి",
      "Que vergonha, esse idiota não sabe nada kkkk",
      "yaar tu pagal hai kya",
      "you are a",
      "they all",
      "fool",
      "thanks",
      "और",
      "."};
  std::vector<TokenIds> token_ids;
  std::vector<Sequence> sequences;
  token_ids.reserve(kCalibrationTexts.size());
  for (const char* text : kCalibrationTexts) {
    const auto max_length = static_cast<size_t>(std::min<int64_t>(encoder.hparams().get_max_sequence_length(), 32));
    token_ids.push_back(tokenizer.encode(to_word_sequence(split_words(text)), max_length).front().ids);
    sequences.push_back({.ids = token_ids.back(), .output_hidden_states = true});
  }
  encoder.quantize(sequences);
}

std::vector<TokenValues> compute_token_attributions(EncoderModel& encoder, const AttributionRequest& request,
                                                    std::span<const TokenIds> windows,
                                                    std::span<const size_t> target_labels) {
  if (request.method == AttributionRequest::Method::attention)
    return compute_attention_scores(encoder, make_sequences(windows));
  if (request.method == AttributionRequest::Method::head) {
    if (encoder.hparams().token_head_type != EncoderHparams::TokenHeadType::none)
      return compute_token_head_scores(encoder, make_sequences(windows));
    throw UserError(
        "--method head needs a word head (a token classification head), but this model has none. `xmutest train "
        "--recipe guided` trains one.");
  }
  if (encoder.backend().use_int8)
    throw UserError("--method gradients cannot run in int8. Use --precision auto or fp32.");
  encoder.enable_input_gradients();
  return compute_integrated_gradients(encoder, make_sequences(windows), target_labels, request.n_steps);
}

std::unique_ptr<Classifier> make_encoder_classifier(const std::shared_ptr<EncoderModel>& encoder,
                                                    std::shared_ptr<Tokenizer> tokenizer, LabelSet label_set) {
  NeuralClassifier::ModelCallbacks callbacks =
      make_model_callbacks(encoder, static_cast<size_t>(encoder->hparams().get_max_sequence_length()));
  callbacks.compute_attributions = [encoder](const auto&... arguments) {
    return compute_token_attributions(*encoder, arguments...);
  };
  return std::make_unique<NeuralClassifier>(std::move(tokenizer), std::move(callbacks), std::move(label_set));
}

class TrainableEncoder final : public TrainableModel {
 public:
  explicit TrainableEncoder(const TrainingJob& job) : job_(job), config_(load_config_and_tokenizer(job)) {
    max_tokens = static_cast<size_t>(config_.get_hparams(0).get_max_sequence_length());
  }

  const SequenceModel& build_model(const Backend& backend, const std::vector<int64_t>& token_ids) override {
    using Initialization = TrainingJob::Initialization;
    using RationaleLossType = Objective::RationaleLossType;
    EncoderHparams hparams = config_.get_hparams(job_.label_set.size());
    hparams.lora_config = job_.lora_config;
    if (job_.objective.rationale_loss_type == RationaleLossType::gru_tagger)
      hparams.token_head_type = EncoderHparams::TokenHeadType::gru;
    if (job_.objective.rationale_loss_type == RationaleLossType::linear_tagger)
      hparams.token_head_type = EncoderHparams::TokenHeadType::linear;
    source_ = make_random_weights(job_.seed);
    if (job_.initialization != Initialization::scratch)
      source_ = open_encoder_weights(job_.model_directory, config_,
                                     job_.initialization == Initialization::encoder ? source_ : nullptr);
    encoder_ = config_.architecture().make_model(hparams, add_lora_adapters(source_, job_.seed), backend, token_ids);
    return *encoder_;
  }

  [[nodiscard]] std::unique_ptr<Classifier> make_classifier() const override {
    return make_encoder_classifier(encoder_, tokenizer, job_.label_set);
  }

  void save_config(const fs::path& directory) const override { config_.save(directory, job_.label_set); }

  void save_weights(const fs::path& directory, const Calibration& calibration) const override {
    save_encoder(*encoder_, config_, *source_, job_.base_model_name, directory, calibration);
  }

 private:
  /// Also sets `tokenizer`.
  EncoderConfig load_config_and_tokenizer(const TrainingJob& job) {
    constexpr size_t kTinyVocabSize = 12'000;
    if (job.initialization == TrainingJob::Initialization::scratch) {
      tokenizer = std::make_shared<Tokenizer>(train_wordpiece(collect_words(job.training_posts), kTinyVocabSize),
                                              "the tiny encoder");
      return EncoderConfig::make_tiny(tokenizer->size());
    }
    EncoderConfig config = EncoderConfig::load(job.model_directory);
    tokenizer =
        std::make_shared<Tokenizer>(Tokenizer::load_for_embeddings(job.model_directory, config.get_embedding_table()));
    return config;
  }

  const TrainingJob& job_;
  EncoderConfig config_;
  std::shared_ptr<const WeightSource> source_;
  std::shared_ptr<EncoderModel> encoder_;
};

}  // namespace

std::unique_ptr<TrainableModel> make_trainable_encoder(const TrainingJob& job) {
  return std::make_unique<TrainableEncoder>(job);
}

size_t read_max_sequence_length(const fs::path& directory) {
  return static_cast<size_t>(EncoderConfig::load(directory).get_hparams(0).get_max_sequence_length());
}

std::unique_ptr<Classifier> load_encoder_classifier(const fs::path& directory, LabelSet label_set,
                                                    const DeviceOptions& device_options) {
  const Backend backend = create_backend(device_options);
  const EncoderConfig config = EncoderConfig::load(directory);
  // Building XLM-R's tokenizer takes longer than reading its weights.
  auto tokenizer_future =
      std::async(std::launch::async, Tokenizer::load_for_embeddings, directory, config.get_embedding_table());
  EncoderHparams hparams = config.get_hparams(label_set.size());
  hparams.token_head_type = detect_token_head_type(directory);
  const std::shared_ptr<EncoderModel> encoder =
      config.architecture().make_model(hparams, open_encoder_weights(directory, config), backend, std::nullopt);
  auto tokenizer = std::make_shared<Tokenizer>(tokenizer_future.get());
  if (backend.use_int8) calibrate_and_quantize(*encoder, *tokenizer);
  return make_encoder_classifier(encoder, std::move(tokenizer), std::move(label_set));
}

}  // namespace xmutest
