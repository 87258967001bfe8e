#include "stages.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/inference/char_ngram_tagger.h"
#include "xmutest/models/plugin.h"
#include "xmutest/recipes/recipes.h"
#include "xmutest/registry/classifier_types.h"
#include "xmutest/training/validation.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/option_values.h"
#include "xmutest/util/output_directory.h"

namespace xmutest {
namespace {

std::string serialize_settings(TrainOptions options, const DeviceOptions& resolved_device_options) {
  options.device_options = resolved_device_options;
  const Options option_set = make_option_set(options);
  Json settings = option_set.to_json();
  option_set.erase_by_effect(settings, Option::Effect::output);
  return to_final_paths(settings.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string hash_corpus(const Corpus& corpus) {
  Sha256 hash;
  for (const Post& post : corpus.posts) {
    hash.update(fmt::format("{}\n{}\n{}\n{}\n", canonicalize_text(post.text), normalize_label(post.label),
                            post.rationale, post.soft_labels));
  }
  return hash.finalize_hex();
}

std::vector<LabeledPost> make_labeled_posts(const Corpus& corpus, const LabelSet& label_set) {
  const std::vector<size_t> label_indices = get_label_indices(corpus, label_set);
  std::vector<LabeledPost> posts;
  posts.reserve(label_indices.size());
  for (const Post& post : corpus.posts) {
    posts.push_back({.words = to_word_sequence(split_words(post.text)),
                     .label = label_indices[posts.size()],
                     .rationale_targets = post.soft_labels});
    if (post.soft_labels.empty()) posts.back().rationale_targets.assign(post.rationale.begin(), post.rationale.end());
  }
  return posts;
}

/// Tunes the rationale decoder of the saved model in `directory`, and trains and saves its character n-gram tagger.
RationaleDecoder fit_rationale_decoder(const TrainingJob& job, const fs::path& directory) {
  const auto classifier = get_neural_plugin().load_encoder_classifier(directory, job.label_set, job.device_options);
  classifier->set_rationale_decoder(RationaleDecoder());
  RationaleDecoder rationale_decoder{.ngram_weight = 0.35,
                                     .ngram_tagger = std::make_shared<CharNgramTagger>(CharNgramTagger::train(
                                         job.training_posts, job.label_set.require_benign_index(), Random(job.seed)))};
  rationale_decoder.ngram_tagger->save(directory / Manifest::kNgramTaggerFile);
  if (const TuningResult tuning_result = tune_rationale_decoder(rationale_decoder, *classifier, job.validation_posts);
      tuning_result.has_enough_posts()) {
    log_info(
        "{}: tuned on the validation posts, token-F1 is {:.3f} and IOU-F1 {:.3f}; without the spelling tagger, {:.3f} "
        "and {:.3f}.",
        job.title, tuning_result.interpolated_metrics.token_f1, tuning_result.interpolated_metrics.iou_f1,
        tuning_result.head_only_metrics.token_f1, tuning_result.head_only_metrics.iou_f1);
  } else {
    log_info(
        "The length of rationales is not tuned: that takes {} harmful validation posts with one, and there are {}.",
        TuningResult::kMinPostCount, tuning_result.post_count);
  }
  return rationale_decoder;
}

}  // namespace

Json compute_run_identity(TrainOptions options, const TrainingData& data, const LabelSet& label_set,
                          const std::string& initial_model_key) {
  // The hashes of the parsed posts already cover these options.
  const std::vector<std::string> read_option_names = list_option_names<AllReadOptions>();
  Json identity{{"the training posts", hash_corpus(data.training)},
                {"the validation posts", hash_corpus(data.validation)},
                {"the model to start from", initial_model_key}};
  const Options option_set = make_option_set(options);
  const Json option_values = option_set.to_json();
  for (const Option& option : option_set.get_options()) {
    if (option.effect == Option::Effect::result && !std::ranges::contains(read_option_names, option.name))
      identity["--" + option.name] = option_values.value(option.name, Json());
  }
  if (options.model.benign_labels.size() == 1) identity["--benign"] = options.model.benign_labels.front();
  identity[kBenignClassKey] = label_set.names()[label_set.require_benign_index()];
  return identity;
}

TrainingJob make_job(const TrainOptions& options, const TrainingData& data, const LabelSet& label_set, int stage) {
  const RecipeSpec& recipe = get_recipe(options);
  const ClassifierType& classifier_type = get_classifier_types()[options.classifier_type_index];
  const std::string& base_model_argument = options.stage == 2 ? options.model.name : options.encoder_name;
  const std::string base_name =
      fs::is_directory(base_model_argument) ? fs::canonical(base_model_argument).string() : base_model_argument;
  return {.title = classifier_type.is_encoder() ? recipe.get_stage(stage).title : classifier_type.name,
          .model_class = classifier_type.model_class.value_or(TrainingJob::ModelClass::rnn),
          .base_model_name = options.stage == 2 ? to_final_paths(base_name) : base_name,
          .lora_config = {.rank = options.lora ? options.lora_rank : 0,
                          .alpha = options.lora_alpha,
                          .dropout = options.lora_dropout,
                          .use_nf4 = options.qlora},
          .rnn_config = classifier_type.rnn_config,
          .prompt_template = options.prompt_template,
          .gradient_checkpointing = options.gradient_checkpointing,
          .label_set = label_set,
          .training_posts = make_labeled_posts(data.training, label_set),
          .validation_posts = make_labeled_posts(data.validation, label_set),
          .augmentation_ratio = stage == 2 ? options.augmentation_ratio.value_or(0) : 0,
          .objective = make_objective(options, stage),
          .balance_classes = recipe.balances_classes,
          .epoch_count = options.epoch_count.value_or(1),
          .early_stopping_patience = options.stage == 2 ? options.early_stopping_patience : 0,
          .batch_size = options.batch_size.value_or(1),
          .learning_rate = options.learning_rate.value_or(0),
          .warmup_ratio = options.warmup_ratio.value_or(0),
          .use_constant_schedule = options.schedule == TrainOptions::Schedule::constant,
          .layer_decay = options.layer_decay.value_or(1),
          .weight_decay = options.weight_decay.value_or(0),
          .max_grad_norm = options.max_grad_norm,
          .calibrate = recipe.calibrates && !options.no_calibration,
          .seed = Random(static_cast<uint64_t>(options.seed)).fork(static_cast<uint64_t>(stage)).next(),
          .checkpoint_interval_seconds = 60 * options.checkpoint_minutes,
          .device_options = options.device_options,
          .svm_c = options.svm_c};
}

void run_job(const TrainingJob& job, const TrainOptions& options, const TrainingData& data, Manifest manifest,
             const RunDirectory& run_directory, int stage) {
  const ClassifierType& classifier_type = get_classifier_types()[options.classifier_type_index];
  make_directories(run_directory.get_staging_directory(stage));
  const TrainingResult result = classifier_type.train(job, run_directory.get_staging_directory(stage));
  if (!classifier_type.is_encoder()) manifest.classifier_type = classifier_type.name;
  if (classifier_type.base_model_use == ClassifierType::BaseModelUse::frozen && !job.model_directory.empty()) {
    manifest.base_model_name = job.base_model_name;
    manifest.base_fingerprint = compute_weights_fingerprint(job.model_directory);
  }
  manifest.rationale_decoder.reset();
  if (job.objective.rationale_loss_type == Objective::RationaleLossType::linear_tagger)
    manifest.rationale_decoder = fit_rationale_decoder(job, run_directory.get_staging_directory(stage));
  manifest.benign_label = job.label_set.names()[job.label_set.require_benign_index()];
  manifest.validation_file = to_final_paths(data.validation_file);
  for (const Post& post : data.training.posts) manifest.training_hashes.insert(hash_post(post.text));
  for (const Post& post : data.validation.posts) manifest.validation_hashes.insert(hash_post(post.text));
  manifest.history.push_back({.stage = options.stage.value_or(static_cast<int>(manifest.history.size()) + 1),
                              .settings = serialize_settings(options, result.device_options),
                              .epochs = result.epochs,
                              .best_epoch = result.best_epoch});
  manifest.save(run_directory.get_staging_directory(stage));
  run_directory.mark_trained(stage);
  if (classifier_type.model_class) log_info("{}: keeping epoch {}.", job.title, result.best_epoch);
}

void set_initial_weights(const fs::path& encoder_directory, TrainingJob& job) {
  job.initialization =
      encoder_directory.empty() ? TrainingJob::Initialization::scratch : TrainingJob::Initialization::encoder;
  job.model_directory = encoder_directory;
}

}  // namespace xmutest
