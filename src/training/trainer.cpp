#include "xmutest/training/trainer.h"

#include <cmath>
#include <set>

#include "adamw.h"
#include "checkpoint.h"
#include "gradients.h"
#include "inference/backend_setup.h"
#include "trainable_model.h"
#include "xmutest/metrics/averages.h"
#include "xmutest/training/validation.h"
#include "xmutest/util/interrupt.h"
#include "xmutest/util/log.h"
#include "xmutest/util/progress.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

std::unique_ptr<TrainableModel> make_trainable_model(const TrainingJob& job) {
  return std::array{make_trainable_encoder, make_trainable_decoder, make_trainable_rnn}.at(
      static_cast<size_t>(job.model_class))(job);
}

/// Returns one example per window of `post`. If a harmful post has a rationale, its windows without rationale tokens
/// are dropped, since they hold no evidence for the label.
std::vector<Example> make_post_examples(const LabeledPost& post, std::vector<Window> windows, const TrainingJob& job) {
  const bool is_benign = post.label == job.label_set.get_benign_index();
  const bool is_supervised_negative = is_benign && job.objective.supervises_benign_posts();
  std::vector<Example> examples;
  for (Window& window : windows) {
    std::vector<float> token_labels;
    token_labels.reserve(window.word_ids.size());
    for (const int32_t word_index : window.word_ids) {
      token_labels.push_back(word_index == Window::kNoWord || post.rationale_targets.empty()
                                 ? 0
                                 : post.rationale_targets[static_cast<size_t>(word_index)]);
    }
    if (is_benign && !job.objective.is_convex_combination()) std::ranges::fill(token_labels, 0);
    if (std::ranges::max(token_labels) == 0 && !is_supervised_negative) token_labels.clear();
    examples.push_back(
        {.ids = std::move(window.ids), .label = static_cast<int64_t>(post.label), .token_labels = token_labels});
  }
  const auto has_no_token_labels = [](const Example& example) { return example.token_labels.empty(); };
  if (!is_benign && !std::ranges::all_of(examples, has_no_token_labels)) std::erase_if(examples, has_no_token_labels);
  return examples;
}

std::vector<Example> make_examples(const TrainingJob& job, Tokenizer& tokenizer, size_t max_tokens) {
  std::vector<Example> examples;
  size_t long_post_count = 0;
  size_t token_count = 0;
  size_t unknown_token_count = 0;
  for (const LabeledPost& post : job.training_posts) {
    std::vector<Window> windows = tokenizer.encode(post.words, max_tokens);
    if (windows.size() > 1) ++long_post_count;
    for (const Window& window : windows) {
      token_count += window.ids.size() - tokenizer.count_special_tokens();
      unknown_token_count += tokenizer.count_unknown_tokens(window.ids);
    }
    std::ranges::move(make_post_examples(post, std::move(windows), job), std::back_inserter(examples));
  }
  if (long_post_count > 0)
    log_info("Posts longer than the model's {} tokens, read in windows: {}.", max_tokens, long_post_count);
  if (unknown_token_count > token_count / 20 && !job.model_directory.empty()) {
    log_warning(
        "{}% of the tokens are not in the encoder's vocabulary, so it may not support this language. Try another "
        "--encoder.",
        100 * unknown_token_count / token_count);
  }
  return examples;
}

std::vector<Example> make_augmented_examples(const TrainingJob& job, Tokenizer& tokenizer, size_t max_tokens) {
  if (job.augmentation_ratio == 0) return {};
  std::vector<Example> augmented_examples;
  for (const LabeledPost& augmented_post :
       augment_with_masking(job.training_posts, job.label_set.require_benign_index(), Random(job.seed).fork(0))) {
    for (Example& example :
         make_post_examples(augmented_post, tokenizer.encode(augmented_post.words, max_tokens), job)) {
      augmented_examples.push_back({.ids = std::move(example.ids), .label = example.label});
    }
  }
  return augmented_examples;
}

std::vector<const Example*> make_pointers(const std::vector<Example>& examples) {
  std::vector<const Example*> example_pointers(examples.size());
  std::ranges::transform(examples, example_pointers.begin(), [](const Example& example) { return &example; });
  return example_pointers;
}

/// Returns `job.objective` with the class weights and the positive fraction computed from `examples`.
Objective resolve_objective(const TrainingJob& job, const std::vector<Example>& examples) {
  Objective objective = job.objective;
  RunningMean mean_token_label;
  std::vector<double> class_counts(job.label_set.size());
  for (const Example& example : examples) {
    ++class_counts[static_cast<size_t>(example.label)];
    for (size_t token_index = 1; token_index + 1 < example.token_labels.size(); ++token_index)
      mean_token_label.add(example.token_labels[token_index]);
  }
  objective.positive_fraction = std::clamp(mean_token_label.compute().value_or(0), 1e-4, 1 - 1e-4);
  for (size_t i = 0; job.balance_classes && i < class_counts.size(); ++i) {
    const double mean_class_count = static_cast<double>(examples.size()) / static_cast<double>(class_counts.size());
    objective.class_weights.push_back(static_cast<float>(mean_class_count / std::max(class_counts[i], 1.0)));
  }
  return objective;
}

class Trainer {
 public:
  Trainer(const TrainingJob& job, const fs::path& output_directory)
      : job_(job),
        output_directory_(output_directory),
        checkpoint_path_(output_directory / kCheckpointFile),
        backend_(create_backend(job.device_options)),
        trainable_model_(make_trainable_model(job)),
        examples_(make_examples(job, *trainable_model_->tokenizer, trainable_model_->max_tokens)),
        augmented_examples_(make_augmented_examples(job, *trainable_model_->tokenizer, trainable_model_->max_tokens)),
        epoch_size_(examples_.size() +
                    std::min(augmented_examples_.size(),
                             static_cast<size_t>(job.augmentation_ratio * static_cast<double>(examples_.size())))),
        objective_(resolve_objective(job, examples_)),
        model_(trainable_model_->build_model(backend_, collect_token_ids())),
        optimizer_(
            model_.parameters(),
            {.weight_decay = job.weight_decay, .max_grad_norm = job.max_grad_norm, .layer_decay = job.layer_decay},
            backend_) {}

  TrainingResult run() {
    const DeviceOptions device_options{.device = backend_.device.str(),
                                       .precision = backend_.dtype == at::kBFloat16 ? Precision::bf16 : Precision::fp32,
                                       .thread_count = at::get_num_threads()};
    log_info("{}: {} posts, {} for validation; {} in {} with {} thread{}.", job_.title, job_.training_posts.size(),
             job_.validation_posts.size(), device_options.device, get_precision_name(backend_), at::get_num_threads(),
             at::get_num_threads() == 1 ? "" : "s");
    trainable_model_->save_config(output_directory_);
    trainable_model_->tokenizer->save(output_directory_);
    if (fs::exists(checkpoint_path_)) resume_from_checkpoint();

    std::optional<ProgressBar> progress_bar;
    while (count_completed_epochs() < job_.epoch_count &&
           (job_.early_stopping_patience == 0 ||
            count_completed_epochs() - state_.best_epoch < job_.early_stopping_patience)) {
      const std::string title = fmt::format("{}, epoch {} of {}{}", job_.title, count_completed_epochs() + 1,
                                            job_.early_stopping_patience > 0 ? "at most " : "", job_.epoch_count);
      if (!progress_bar || trainable_model_->has_slow_first_epoch) {
        const auto remaining_epoch_count = static_cast<size_t>(
            trainable_model_->has_slow_first_epoch ? 1 : job_.epoch_count - count_completed_epochs());
        progress_bar.emplace(title, (remaining_epoch_count * epoch_size_) - get_epoch_offset(), "posts");
      }
      progress_bar->set_title(title);
      const Stopwatch stopwatch;
      const double examples_per_second =
          static_cast<double>(train_epoch(*progress_bar)) / stopwatch.get_elapsed_seconds();
      const EpochMetrics& epoch_metrics = finish_epoch();
      log_info(
          "{}: loss {:.3f}, validation macro-F1 {:.3f}{}{} ({}, {} posts a second)", title, epoch_metrics.loss,
          epoch_metrics.validation_macro_f1,
          epoch_metrics.validation_token_f1 ? fmt::format(", token-F1 {:.3f}", *epoch_metrics.validation_token_f1) : "",
          state_.best_epoch == epoch_metrics.number ? ", the best so far" : "",
          format_duration(stopwatch.get_elapsed_seconds()), format_rate(examples_per_second));
    }
    if (uncalibrated_loss_) {
      const EpochMetrics& best_metrics = state_.epochs[static_cast<size_t>(state_.best_epoch) - 1];
      log_info("{}: calibration changes the validation loss from {:.3f} to {:.3f}.", job_.title, *uncalibrated_loss_,
               best_metrics.validation_loss);
    }
    return {.epochs = state_.epochs,
            .best_epoch = state_.best_epoch,
            .device_options = device_options,
            .training_features = compute_features(job_.training_posts),
            .validation_features = compute_features(job_.validation_posts)};
  }

 private:
  [[nodiscard]] std::vector<int64_t> collect_token_ids() const {
    std::set<int64_t> token_ids;
    for (const auto* examples : {&examples_, &augmented_examples_}) {
      for (const Example& example : *examples) token_ids.insert(example.ids.begin(), example.ids.end());
    }
    return {token_ids.begin(), token_ids.end()};
  }

  [[nodiscard]] LabeledFeatures compute_features(std::span<const LabeledPost> posts) const {
    if (!job_.output_features) return {};
    std::vector<TokenIds> windows;
    std::vector<size_t> labels;
    for (const LabeledPost& post : posts) {
      for (Window& window : trainable_model_->tokenizer->encode(post.words, trainable_model_->max_tokens))
        windows.push_back(std::move(window.ids));
      labels.resize(windows.size(), post.label);
    }
    return {.features = trainable_model_->compute_pooled_outputs(output_directory_, make_sequences(windows)),
            .labels = labels};
  }

  [[nodiscard]] size_t get_batch_size() const { return static_cast<size_t>(job_.batch_size); }
  [[nodiscard]] size_t get_steps_per_epoch() const { return (epoch_size_ + get_batch_size() - 1) / get_batch_size(); }
  [[nodiscard]] int count_completed_epochs() const { return static_cast<int>(state_.epochs.size()); }
  [[nodiscard]] size_t get_epoch_offset() const {
    return std::min(epoch_size_,
                    (state_.global_step - state_.epochs.size() * get_steps_per_epoch()) * get_batch_size());
  }

  [[nodiscard]] double get_learning_rate() const {
    const double total_steps = static_cast<double>(get_steps_per_epoch()) * job_.epoch_count;
    const double warmup_steps = std::floor(job_.warmup_ratio * total_steps);
    const auto step = static_cast<double>(state_.global_step);
    if (step < warmup_steps) return job_.learning_rate * ((step + 1) / warmup_steps);
    return job_.learning_rate * (job_.use_constant_schedule ? 1 : (total_steps - step) / (total_steps - warmup_steps));
  }

  void save_checkpoint() {
    save_training_state(checkpoint_path_, optimizer_, state_);
    checkpoint_timer_ = {};
  }

  void resume_from_checkpoint() {
    state_ = load_training_state(checkpoint_path_, optimizer_);
    log_info("{}: resuming after step {}.", job_.title, state_.global_step);
    if (get_epoch_offset() == 0 && state_.best_epoch == count_completed_epochs())
      trainable_model_->save_weights(output_directory_, job_.calibrate ? run_validation().calibration : Calibration());
  }

  /// Trains on the remainder of the current epoch, and returns the number of examples in that remainder.
  size_t train_epoch(ProgressBar& progress_bar) {
    Random random = Random(job_.seed).fork(state_.epochs.size() + 1);
    std::vector<const Example*> epoch_examples = make_pointers(examples_);
    std::vector<const Example*> augmented_examples = make_pointers(augmented_examples_);
    random.shuffle(augmented_examples);
    std::copy_n(augmented_examples.begin(), epoch_size_ - examples_.size(), std::back_inserter(epoch_examples));
    random.shuffle(epoch_examples);

    const size_t start_offset = get_epoch_offset();
    const DeferredInterrupt interrupt_guard;
    while (get_epoch_offset() < epoch_examples.size()) {
      const auto batch =
          std::span(epoch_examples)
              .subspan(get_epoch_offset(), std::min(epoch_examples.size() - get_epoch_offset(), get_batch_size()));
      train_step(batch, random.fork(state_.global_step));
      progress_bar.advance(batch.size());
      if (DeferredInterrupt::is_pending() ||
          checkpoint_timer_.get_elapsed_seconds() >= job_.checkpoint_interval_seconds)
        save_checkpoint();
      if (DeferredInterrupt::is_pending()) {
        log_info("{}: stopped after step {}. The same command resumes from there.", job_.title, state_.global_step);
        break;
      }
    }
    return epoch_examples.size() - start_offset;
  }

  void train_step(std::span<const Example* const> batch, const Random& step_random) {
    if (!backend_.use_cpu_kernels) at::manual_seed(Random(step_random).next());
    const Gradients gradients = compute_gradients(model_, batch, objective_, [&](size_t batch_index) {
      return [generator = step_random.fork(batch_index)]() mutable { return generator.next(); };
    });
    if (!std::isfinite(optimizer_.step(gradients.shards, get_learning_rate()))) {
      throw std::runtime_error(fmt::format(
          "{} diverged in epoch {}: the loss or its gradient is NaN or infinite. {}Try a lower --learning-rate.",
          job_.title, count_completed_epochs() + 1,
          state_.best_epoch == 0
              ? ""
              : fmt::format("Epoch {} is saved in {}. ", state_.best_epoch, output_directory_.string())));
    }
    const double batch_fraction = static_cast<double>(batch.size()) / static_cast<double>(epoch_size_);
    state_.current_epoch.class_loss += batch_fraction * gradients.class_loss;
    state_.current_epoch.rationale_loss += batch_fraction * gradients.rationale_loss;
    ++state_.global_step;
  }

  const EpochMetrics& finish_epoch() {
    EpochMetrics& epoch_metrics = state_.epochs.emplace_back(std::exchange(state_.current_epoch, {}));
    epoch_metrics.number = count_completed_epochs();
    epoch_metrics.loss = objective_.rationale_loss_weight * epoch_metrics.rationale_loss +
                         objective_.get_class_loss_weight() * epoch_metrics.class_loss;
    const ValidationResult result = run_validation();
    epoch_metrics.validation_loss = result.calibrated_metrics.loss;
    epoch_metrics.validation_macro_f1 = result.calibrated_metrics.macro_f1;
    epoch_metrics.validation_token_f1 = result.token_f1;
    const auto get_rank_key = [](const EpochMetrics& metrics) {
      return std::pair(metrics.validation_macro_f1 + metrics.validation_token_f1.value_or(0), -metrics.validation_loss);
    };
    state_.best_epoch = std::ranges::max_element(state_.epochs, {}, get_rank_key)->number;
    if (state_.best_epoch != epoch_metrics.number) return epoch_metrics;
    // An older checkpoint would refer to a best epoch whose weights are about to be overwritten.
    if (fs::exists(checkpoint_path_)) save_checkpoint();
    trainable_model_->save_weights(output_directory_, result.calibration);
    if (job_.calibrate) uncalibrated_loss_ = result.uncalibrated_metrics.loss;
    return epoch_metrics;
  }

  [[nodiscard]] ValidationResult run_validation() const {
    const auto classifier = trainable_model_->make_classifier();
    if (objective_.rationale_loss_type == Objective::RationaleLossType::linear_tagger)
      classifier->set_rationale_decoder(RationaleDecoder());
    if (!job_.calibrate) return validate_classifier(*classifier, job_.validation_posts, {});
    return validate_classifier(*classifier, job_.validation_posts, job_.training_posts);
  }

  const TrainingJob& job_;
  fs::path output_directory_, checkpoint_path_;
  Backend backend_;
  std::unique_ptr<TrainableModel> trainable_model_;
  std::vector<Example> examples_, augmented_examples_;
  /// The number of examples per epoch: all of `examples_` plus a sample of `augmented_examples_`.
  size_t epoch_size_;
  Objective objective_;
  const SequenceModel& model_;
  AdamW optimizer_;
  TrainerState state_;
  /// The best epoch's validation loss before calibration, if that epoch finished in this process.
  std::optional<double> uncalibrated_loss_;
  Stopwatch checkpoint_timer_;
};

}  // namespace

TrainingResult train_model(const TrainingJob& job, const fs::path& output_directory) {
  return Trainer(job, output_directory).run();
}

}  // namespace xmutest
