#include "xmutest/registry/classifier_types.h"

#include "xmutest/inference/char_ngram_tagger.h"
#include "xmutest/inference/gated_classifier.h"
#include "xmutest/inference/model_config.h"
#include "xmutest/models/forest.h"
#include "xmutest/models/plugin.h"
#include "xmutest/models/svm.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

TrainingResult fit_network(const TrainingJob& job, const fs::path& output_directory) {
  return get_neural_plugin().train_model(job, output_directory);
}

TrainingResult fit_svm(const TrainingJob& job, const fs::path& output_directory) {
  const ValidationResult::EvalMetrics eval_metrics =
      train_svm(job.training_posts, job.validation_posts, job.label_set, job.svm_c, Random(job.seed),
                output_directory / Manifest::kWeightsFile)
          .calibrated_metrics;
  save_custom_config(output_directory, job.label_set);
  log_info("{}: {} posts; validation macro-F1 {:.3f}.", job.title, job.training_posts.size(), eval_metrics.macro_f1);
  return {.epochs = {{.number = 1, .validation_loss = eval_metrics.loss, .validation_macro_f1 = eval_metrics.macro_f1}},
          .best_epoch = 1,
          .device_options = {.device = "cpu", .precision = Precision::fp32, .thread_count = 1}};
}

TrainingResult fit_forest(const TrainingJob& original_job, const fs::path& output_directory) {
  TrainingJob job = original_job;
  job.output_features = true;
  TrainingResult result = get_neural_plugin().train_model(job, output_directory);
  Forest forest = Forest::fit(result.training_features, job.label_set.size(), Random(job.seed),
                              static_cast<unsigned>(result.device_options.thread_count.value_or(1)));
  const auto [depth, macro_f1] = forest.tune_depth(result.validation_features);
  log_info("{}: trees of depth {} are best, with validation macro-F1 {:.3f}.", job.title, depth, macro_f1);
  forest.save(output_directory / Manifest::kForestFile);
  return result;
}

std::unique_ptr<Classifier> load_encoder_model(const StoredModel& model, const DeviceOptions& device_options) {
  const bool is_gated = model.manifest && model.manifest->is_gated;
  const fs::path tagger_directory = is_gated ? model.directory / Manifest::kTaggerDirectory : model.directory;
  const auto require_file = [&](const char* name) {
    if (fs::exists(tagger_directory / name)) return tagger_directory / name;
    throw UserError("{} has a word head, but {} is missing. Copy the whole directory.", model.directory.string(),
                    (tagger_directory / name).string());
  };
  if (is_gated || (model.manifest && model.manifest->rationale_decoder)) require_file(Manifest::kHeadsFile);
  auto classifier = get_neural_plugin().load_encoder_classifier(model.directory, model.label_set, device_options);
  if (model.manifest && model.manifest->rationale_decoder) {
    RationaleDecoder rationale_decoder = *model.manifest->rationale_decoder;
    if (rationale_decoder.ngram_weight != 0)
      rationale_decoder.ngram_tagger =
          std::make_shared<CharNgramTagger>(CharNgramTagger::load(require_file(Manifest::kNgramTaggerFile)));
    classifier->set_rationale_decoder(rationale_decoder);
  }
  if (!is_gated) return classifier;
  return std::make_unique<GatedClassifier>(
      get_neural_plugin().load_encoder_classifier(tagger_directory, model.label_set, device_options),
      std::move(classifier));
}

std::unique_ptr<Classifier> load_svm_model(const StoredModel& model, const DeviceOptions& /*runtime*/) {
  return load_svm(model.directory / Manifest::kWeightsFile, model.label_set);
}

std::unique_ptr<Classifier> load_rnn_model(const StoredModel& model, const DeviceOptions& device_options) {
  return get_neural_plugin().load_rnn_classifier(model.directory, model.locate_base_model(),
                                                 get_classifier_type(model).rnn_config, model.label_set, device_options,
                                                 {});
}

std::unique_ptr<Classifier> load_forest_model(const StoredModel& model, const DeviceOptions& device_options) {
  const auto forest =
      std::make_shared<Forest>(Forest::load(model.directory / Manifest::kForestFile, model.label_set.size()));
  return get_neural_plugin().load_rnn_classifier(
      model.directory, model.locate_base_model(), get_classifier_type(model).rnn_config, model.label_set,
      device_options, [forest](std::span<const double> features) { return forest->predict_proba(features); });
}

std::unique_ptr<Classifier> load_decoder_model(const StoredModel& model, const DeviceOptions& device_options) {
  return get_neural_plugin().load_decoder_classifier(model.directory, model.locate_base_model(), model.label_set,
                                                     device_options);
}

using enum ClassifierType::BaseModelUse;
using enum RnnClassifierConfig::Pooling;
using ModelClass = TrainingJob::ModelClass;

constexpr const char* kXlmRobertaBase = "FacebookAI/xlm-roberta-base";

// A saved model stores only the name of its type, so the layer configuration in a row must never change.
const std::vector<ClassifierType> kClassifierTypes{
    {.name = "encoder",
     .base_model_use = fine_tuned,
     .default_encoder = kXlmRobertaBase,
     .model_class = ModelClass::encoder,
     .train = fit_network,
     .load = load_encoder_model},
    {.name = "svm", .model_class = std::nullopt, .train = fit_svm, .load = load_svm_model},
    {.name = "cnn",
     .rnn_config = {.pooling = convolution, .dropout = 0.5},
     .train = fit_network,
     .load = load_rnn_model},
    {.name = "bilstm",
     .rnn_config = {.lstm_layers = {{.hidden_size = 64}, {.hidden_size = 32, .dropout = 0.5}}, .dense_size = 32},
     .train = fit_network,
     .load = load_rnn_model},
    {.name = "bilstm-attention",
     .rnn_config = {.lstm_layers = {{.hidden_size = 64}}, .pooling = attention, .dropout = 0.5},
     .train = fit_network,
     .load = load_rnn_model},
    {.name = "lstm-stack",
     .base_model_use = frozen,
     .rnn_config = {.lstm_layers = {{.hidden_size = 128},
                                    {.hidden_size = 64},
                                    {.hidden_size = 32, .bidirectional = false}},
                    .dropout = 0.5,
                    .dense_size = 64},
     .train = fit_network,
     .load = load_rnn_model},
    {.name = "attention-head",
     .base_model_use = frozen,
     .default_encoder = kXlmRobertaBase,
     .rnn_config = {.pooling = attention},
     .learning_rate = 1e-2,
     .train = fit_network,
     .load = load_rnn_model},
    {.name = "attention-forest",
     .base_model_use = frozen,
     .default_encoder = kXlmRobertaBase,
     .rnn_config = {.pooling = attention},
     .learning_rate = 1e-2,
     .train = fit_forest,
     .load = load_forest_model},
    {.name = "decoder",
     .base_model_use = frozen,
     .default_encoder = "",
     .model_class = ModelClass::decoder,
     .epoch_count = 3,
     .batch_size = 16,
     .learning_rate = 2e-5,
     .architectures = {"llama", "mistral"},
     .train = fit_network,
     .load = load_decoder_model}};

}  // namespace

std::span<const ClassifierType> get_classifier_types() {
  return kClassifierTypes;
}

const ClassifierType& get_classifier_type(const StoredModel& model) {
  if (!model.manifest || model.manifest->classifier_type.empty()) {
    const std::string model_type = ModelConfig::load(model.directory).get_model_type();
    const auto it = std::ranges::find_if(kClassifierTypes, [&](const ClassifierType& classifier_type) {
      return std::ranges::contains(classifier_type.architectures, model_type);
    });
    if (model_type != kCustomModelType) return it == kClassifierTypes.end() ? kClassifierTypes.front() : *it;
    throw UserError("{} lacks its {}. Copy the whole directory.", model.directory.string(), Manifest::kFileName);
  }
  const auto it = std::ranges::find(kClassifierTypes, model.manifest->classifier_type, &ClassifierType::name);
  if (it != kClassifierTypes.end()) return *it;
  throw UserError("{} is of the kind {}, which this version does not support. Upgrade xmutest.",
                  model.directory.string(), quote(model.manifest->classifier_type));
}

}  // namespace xmutest
