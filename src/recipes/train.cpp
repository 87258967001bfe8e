#include "xmutest/recipes/train.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "stages.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/explain/batching.h"
#include "xmutest/inference/gated_classifier.h"
#include "xmutest/recipes/recipes.h"
#include "xmutest/registry/classifier_types.h"
#include "xmutest/registry/model_files.h"
#include "xmutest/registry/pipeline.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/output_directory.h"
#include "xmutest/util/progress.h"

namespace xmutest {
namespace {

using Procedure = RecipeSpec::Procedure;

/// Posts whose label is `skipped_label` are ignored.
bool has_rationales(std::span<const LabeledPost> posts, std::optional<size_t> skipped_label = {}) {
  return std::ranges::any_of(posts, [&](const LabeledPost& post) { return post.has_harmful_rationale(skipped_label); });
}

/// A model whose explanations are the targets of stage 2. Its outputs are recorded in that stage's journal.
class Teacher {
 public:
  Teacher(const StoredModel& model, const DeviceOptions& device_options, const RunDirectory& run_directory)
      : pipeline_(model, device_options) {
    make_directories(run_directory.get_staging_directory(2));
    pipeline_.use_journal(
        journal_.emplace(run_directory.get_staging_directory(2) / kTargetsFile, pipeline_.precision()));
  }

  /// Sets the targets of `posts` to the rationales from `method`, except where the label is `skipped_label`.
  void assign_targets(const char* method, const Corpus& corpus, std::span<LabeledPost> posts,
                      std::optional<size_t> skipped_label = {}) {
    std::vector<Post> selected_posts;
    std::vector<LabeledPost*> target_posts;
    for (size_t i = 0; i < posts.size(); ++i) {
      if (posts[i].label == skipped_label) continue;
      selected_posts.push_back(corpus.posts[i]);
      target_posts.push_back(&posts[i]);
    }
    const Explainer explainer = Explainer::from_name(method);
    auto next_post = selected_posts.begin();
    auto next_target_post = target_posts.begin();
    for_each_batch(
        [&] { return next_post == selected_posts.end() ? std::nullopt : std::optional(std::move(*next_post++)); },
        pipeline_.get_batch_word_count(explainer), ProgressBar("Explaining", selected_posts.size(), "posts"),
        [&](std::span<const Post> batch) {
          for (const Explanation& record : pipeline_.explain(batch, explainer))
            (*next_target_post++)->rationale_targets.assign(record.rationale.begin(), record.rationale.end());
        });
  }

 private:
  Pipeline pipeline_;
  std::optional<Journal> journal_;
};

/// Returns the initial manifest of a model trained from `encoder`, with the hashes of the encoder's training and
/// validation posts.
Manifest inherit_manifest(const std::string& encoder_name, const fs::path& encoder_directory) {
  Manifest parent_manifest =
      encoder_directory.empty() ? Manifest() : Manifest::load(encoder_directory).value_or(Manifest());
  return {.encoder_name = encoder_name,
          .training_hashes = std::move(parent_manifest.training_hashes),
          .validation_hashes = std::move(parent_manifest.validation_hashes)};
}

/// Moves the held-out posts that `parent_manifest` was trained on back to the training set, and replaces them with
/// posts that `parent_manifest` was only validated on.
void replace_seen_validation_posts(TrainingData& data, const Manifest& parent_manifest) {
  const auto is_unseen = [&](const Post& post) {
    return !parent_manifest.training_hashes.contains(hash_post(post.text));
  };
  std::vector<Post>& training_posts = data.training.posts;
  std::vector<Post>& validation_posts = data.validation.posts;
  const auto seen_posts = std::ranges::stable_partition(validation_posts, is_unseen);
  const size_t seen_count = seen_posts.size();
  if (seen_count == 0) return;
  training_posts.append_range(seen_posts);
  validation_posts.erase(seen_posts.begin(), seen_posts.end());

  std::set<std::string> replacement_hashes;
  for (const Post& post : training_posts) {
    if (replacement_hashes.size() < seen_count && is_unseen(post) &&
        parent_manifest.validation_hashes.contains(hash_post(post.text)))
      replacement_hashes.insert(hash_post(post.text));
  }
  const auto is_replacement = [&](const Post& post) { return replacement_hashes.contains(hash_post(post.text)); };
  std::ranges::copy_if(training_posts, std::back_inserter(validation_posts), is_replacement);
  std::erase_if(training_posts, is_replacement);
  if (validation_posts.empty()) {
    throw UserError("--encoder {} was trained on every post that was held out of {}. Give other posts with --val.",
                    parent_manifest.encoder_name, data.training.name());
  }
  log_info("--encoder {} was trained on {} of the held-out posts. Validating on {} posts that it was not trained on.",
           parent_manifest.encoder_name, seen_count, validation_posts.size());
}

/// Trains on the labels and the human rationales.
void train_stage1(const TrainOptions& user_options, const TrainingData& data, const LabelSet& label_set,
                  const fs::path& encoder_directory, const RunDirectory& run_directory) {
  if (run_directory.is_trained(1)) return;
  const TrainOptions options = apply_stage_defaults(user_options, 1, encoder_directory.empty());
  TrainingJob job = make_job(options, data, label_set, 1);
  if (job.objective.rationale_loss_weight > 0 && !has_rationales(job.training_posts)) {
    if (!job.objective.is_convex_combination()) {
      throw UserError(
          "this --recipe learns from rationales, and {} has none. Name their column with --rationale-column, or give "
          "--rationales.",
          data.training.name());
    }
    job.objective.rationale_loss_weight = 0;
    log_info(
        "{} has no rationales, so stage 1 is plain fine-tuning on the labels: its attention is not supervised. "
        "Stage 2 and explain need no rationales. If a column does hold them, name it with "
        "--rationale-column.",
        data.training.name());
  }
  set_initial_weights(encoder_directory, job);
  run_job(job, options, data, inherit_manifest(options.encoder_name, encoder_directory), run_directory, 1);
}

/// BERT2BERT's second phase: trains a new encoder on the words that the stage 1 word head tags.
void train_gated_classifier(const TrainOptions& user_options, const TrainingData& data,
                            const fs::path& encoder_directory, const RunDirectory& run_directory) {
  constexpr size_t kBatchSize = 500;
  if (run_directory.is_trained(2)) return;
  const TrainOptions options = apply_stage_defaults(user_options, 2, encoder_directory.empty());
  const StoredModel model = StoredModel::find({.name = run_directory.get_staging_directory(1).string()});
  TrainingJob job = make_job(options, data, model.label_set, 2);
  {
    const auto tagger = model.load(options.device_options);
    ProgressBar progress("Stage 2, marking words", job.training_posts.size() + job.validation_posts.size(), "posts");
    for (std::span<LabeledPost> remaining_posts : {std::span(job.training_posts), std::span(job.validation_posts)}) {
      while (!remaining_posts.empty()) {
        std::vector<WordSequence> posts(std::min(remaining_posts.size(), kBatchSize));
        std::ranges::transform(remaining_posts.first(posts.size()), posts.begin(), &LabeledPost::words);
        for (size_t i = 0; WordSequence& words : mask_untagged_words(*tagger, posts)) {
          remaining_posts[i].rationale_targets.clear();
          remaining_posts[i++].words = std::move(words);
        }
        remaining_posts = remaining_posts.subspan(posts.size());
        progress.advance(posts.size());
      }
    }
  }
  set_initial_weights(encoder_directory, job);
  Manifest manifest = model.manifest.value_or(Manifest());
  manifest.is_gated = true;
  run_job(job, options, data, manifest, run_directory, 2);
}

/// Supervises attention with the n-gram explanations of `model`, for every post.
void train_stage2(const TrainOptions& user_options, const TrainingData& data, const StoredModel& model,
                  const RunDirectory& run_directory) {
  if (run_directory.is_trained(2)) return;
  const Manifest parent_manifest = model.manifest.value_or(Manifest{.encoder_name = user_options.model.name});
  TrainOptions options = apply_stage_defaults(user_options, 2, parent_manifest.encoder_name == kTinyEncoder);
  options.encoder_name = parent_manifest.encoder_name;
  options.model.name = user_options.stage ? user_options.model.name : model.directory.string();
  TrainingJob job = make_job(options, data, model.label_set, 2);
  job.initialization = TrainingJob::Initialization::classifier;
  job.model_directory = model.directory;
  if (job.objective.rationale_loss_weight > 0 && options.targets_path.empty()) {
    log_info("Stage 2: explaining the {} training posts by n-grams, for their targets.", job.training_posts.size());
    Teacher(model, options.device_options, run_directory).assign_targets("ngram", data.training, job.training_posts);
  }
  run_job(job, options, data, parent_manifest, run_directory, 2);
}

/// Trains with a word head and masking augmentation. If the data has no rationales, a teacher that is fine-tuned on the
/// labels generates them.
void train_guided(const TrainOptions& user_options, const TrainingData& data, const LabelSet& label_set,
                  const fs::path& encoder_directory, const RunDirectory& run_directory) {
  if (run_directory.is_trained(2)) return;
  const TrainOptions options = apply_stage_defaults(user_options, 2, encoder_directory.empty());
  TrainingJob job = make_job(options, data, label_set, 2);
  if (!has_rationales(job.training_posts, label_set.get_benign_index())) {
    log_info(
        "{} has no rationales, so a first model explains the harmful posts, and the word head learns from that. If a "
        "column does hold them, name it with --rationale-column.",
        data.training.name());
    train_stage1(user_options, data, label_set, encoder_directory, run_directory);
    Teacher teacher(StoredModel::find({.name = run_directory.get_staging_directory(1).string()}),
                    options.device_options, run_directory);
    teacher.assign_targets(kGuidedMethod, data.training, job.training_posts, label_set.get_benign_index());
    if (!has_rationales(job.validation_posts, label_set.get_benign_index()))
      teacher.assign_targets(kGuidedMethod, data.validation, job.validation_posts, label_set.get_benign_index());
  }
  set_initial_weights(encoder_directory, job);
  run_job(job, options, data, inherit_manifest(options.encoder_name, encoder_directory), run_directory, 2);
}

void train_from_model(const TrainOptions& options, const RunDirectory& run_directory) {
  const StoredModel model = StoredModel::find(options.model, options.read_options.is_binary);
  if (!get_classifier_type(model).is_encoder())
    throw UserError("{} is of --kind {}, and only an encoder has a --stage 2.", options.model.name,
                    get_classifier_type(model).name);
  if (model.manifest && model.manifest->is_gated)
    throw UserError("{} is of --recipe ilp, which has no --stage 2. Start from a model of --stage 1.",
                    options.model.name);
  TrainingData data = read_training_data(options, model.manifest.value_or(Manifest()));
  align_training_labels(data, options, model.label_set);
  if (!options.targets_path.empty()) load_targets(data.training, options);
  const Json identity = compute_run_identity(options, data, model.label_set, model.compute_cache_key());
  remove_leaked_posts(data, model.manifest.value_or(Manifest()));
  run_directory.begin_run(identity);
  train_stage2(options, data, model, run_directory);
}

void train_from_encoder(const TrainOptions& options, const RunDirectory& run_directory) {
  TrainingData data = read_training_data(options, {});
  const LabelSet label_set = resolve_training_labels(data, options);
  static_cast<void>(get_label_indices(data.validation, label_set));  // Reject invalid labels before downloading.
  if (!options.rationales_path.empty()) load_rationales(data, options, label_set);
  const ConfigCheck check_config =
      get_classifier_types()[options.classifier_type_index].model_class == TrainingJob::ModelClass::decoder
          ? ConfigCheck()
          : check_encoder_config;
  const fs::path encoder_directory =
      options.encoder_name == kTinyEncoder ? fs::path() : locate_model(options.encoder_name, check_config);
  const Manifest parent_manifest = inherit_manifest(options.encoder_name, encoder_directory);
  if (options.validation_path.empty()) replace_seen_validation_posts(data, parent_manifest);
  const Json identity = compute_run_identity(
      options, data, label_set,
      encoder_directory.empty() ? options.encoder_name : hash_directory(encoder_directory, get_model_file_names()));
  remove_leaked_posts(data, parent_manifest);
  run_directory.begin_run(identity);
  const Procedure procedure = get_recipe(options).procedure;
  if (procedure == Procedure::teacher_and_student)
    return train_guided(options, data, label_set, encoder_directory, run_directory);
  train_stage1(options, data, label_set, encoder_directory, run_directory);
  if (procedure == Procedure::tagger_and_classifier)
    return train_gated_classifier(options, data, encoder_directory, run_directory);
  if (!options.stage)
    train_stage2(options, data, StoredModel::find({.name = run_directory.get_staging_directory(1).string()}),
                 run_directory);
}

}  // namespace

TrainResult train(const TrainOptions& user_options) {
  const TrainOptions options = apply_recipe(user_options);
  const RecipeSpec& recipe = get_recipe(options);
  const RunDirectory run_directory(options.output_directory, options.stage.value_or(0), recipe.stage1_subdirectory,
                                   options.stage == 2 ? options.model.name : options.encoder_name, options.overwrite);
  (options.stage == 2 ? train_from_model : train_from_encoder)(options, run_directory);
  run_directory.publish();
  log_info("Saved the model in {}.", to_final_paths(options.output_directory));
  return {.model_directory = options.output_directory,
          .stage1_model_directory = options.stage || recipe.procedure != Procedure::continued_training
                                        ? fs::path()
                                        : run_directory.get_output_directory(1)};
}

}  // namespace xmutest
