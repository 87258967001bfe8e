#include "xmutest/commands/soften.h"

#include "post_stream.h"
#include "xmutest/explain/batching.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/metrics/averages.h"
#include "xmutest/models/plugin.h"
#include "xmutest/recipes/train.h"
#include "xmutest/registry/model_files.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"
#include "xmutest/util/option_values.h"

namespace xmutest {
namespace {

using Outcome = RewriteResult::Outcome;

fs::path locate_masked_lm(const SoftenOptions& options, const StoredModel& model) {
  if (!options.masked_lm_name.empty()) return locate_model(options.masked_lm_name, check_encoder_config);
  const std::string remedy =
      "Name a pretrained encoder for its language with --filler, such as FacebookAI/xlm-roberta-base.";
  if (!model.manifest || model.manifest->encoder_name == kTinyEncoder) {
    throw UserError("{} names no pretrained encoder that could propose words. {}", options.prediction.model.name,
                    remedy);
  }
  try {
    return locate_model(model.manifest->encoder_name);
  } catch (const UserError& error) {
    throw UserError("the model's encoder should propose the words, but {} {}", error.what(), remedy);
  }
}

Explainer make_explainer(const Rewriter& rewriter) {
  if (rewriter.recipe != Rewriter::Recipe::hcdir) return Explainer::from_name(kGuidedMethod);
  Explainer explainer = Explainer::from_name("gradients");
  explainer.step_count = 50;
  return explainer;
}

/// Only the posts that are predicted harmful are explained.
std::vector<Explanation> rewrite_posts(std::span<const Post> posts, Classifier& classifier,
                                       MaskedLanguageModel& masked_lm, const Rewriter& rewriter) {
  const LabelSet& label_set = classifier.label_set();
  std::vector<Explanation> records = explain_posts(classifier, Explainer::make_prediction_only_explainer(), posts);
  std::vector<Post> harmful_posts;
  std::vector<Explanation*> harmful_records;
  for (size_t i = 0; Explanation& record : records) {
    const Post& post = posts[i++];
    const double harm_probability =
        label_set.get_harm_probability(record.probabilities | std::views::values | std::ranges::to<std::vector>());
    record.rewrite_result = {.outcome = Outcome::unchanged,
                             .original_harm_probability = harm_probability,
                             .rewrite = Rewrite{.text = post.text, .harm_probability = harm_probability}};
    if (!is_harmful_probability(harm_probability)) continue;
    harmful_posts.push_back(post);
    harmful_records.push_back(&record);
  }
  const std::vector<Explanation> explanations = explain_posts(classifier, make_explainer(rewriter), harmful_posts);
  for (size_t i = 0; RewriteResult& result : rewriter.rewrite_posts(explanations, classifier, masked_lm)) {
    result.original_harm_probability = harmful_records[i]->rewrite_result.original_harm_probability;
    harmful_records[i]->rewrite_result = std::move(result);
    harmful_records[i]->scores = explanations[i].scores;
    harmful_records[i]->rationale = explanations[i].rationale;
    ++i;
  }
  return records;
}

/// Scores each rewrite with `judge`, and returns the number that it labels harmful.
size_t evaluate_rewrites(std::span<Explanation> records, Classifier& judge) {
  std::vector<WordSequence> texts;
  std::vector<RewriteResult*> judged_results;
  for (Explanation& record : records) {
    if (record.label.empty() || !record.text) continue;
    judged_results.push_back(&record.rewrite_result);
    const std::optional<Rewrite>& rewrite = record.rewrite_result.rewrite;
    texts.push_back(to_word_sequence(split_words(rewrite ? rewrite->text : *record.text)));
  }
  size_t harmful_count = 0;
  for (size_t i = 0; const Probabilities& probabilities : judge.classify(texts)) {
    judged_results[i++]->judge_harm_probability = judge.label_set().get_harm_probability(probabilities);
    if (judge.label_set().is_harmful(probabilities)) ++harmful_count;
  }
  return harmful_count;
}

struct RewriteStatistics {
  std::map<Outcome, size_t> outcome_counts;
  RunningMean similarity;

  void add(const RewriteResult& result) {
    ++outcome_counts[result.outcome];
    if (result.outcome != Outcome::unchanged && result.rewrite) similarity.add(result.rewrite->similarity);
  }

  void log_summary() {
    const auto mean_similarity = similarity.compute();
    log_info("Softened: {}. Still harmful: {}. Not harmful, so unchanged: {}.{}", outcome_counts[Outcome::rewritten],
             outcome_counts[Outcome::still_harmful], outcome_counts[Outcome::unchanged],
             mean_similarity ? fmt::format(" Mean similarity of the rewrites: {:.3f}.", *mean_similarity) : "");
  }
};

}  // namespace

void SoftenOptions::register_options(Options& options) {
  prediction.register_options(options);
  options.add("filler", masked_lm_name, "NAME|DIR", "Masked language model; by default the model's pretrained encoder")
      .mark_input();
  options
      .add("judge", judge_model_name, "NAME|DIR",
           "Second classifier that scores the rewrites and is not used by the search")
      .mark_input();
  rewriter.register_options(options);
}

RecordsResult soften(const SoftenOptions& options) {
  constexpr size_t kBatchWordCount = 1000;
  const PredictOptions& predict_options = options.prediction;
  if (options.rewriter.recipe == Rewriter::Recipe::hcdir && predict_options.device_options.precision == Precision::int8)
    throw UserError("--recipe hcdir takes gradients, which cannot run in int8. Use --precision auto or fp32.");
  PostStream stream(predict_options.files, {.has_probabilities = true, .has_rewrite = true});
  const StoredModel model = StoredModel::find(predict_options.model);
  static_cast<void>(model.label_set.require_benign_index());
  Json settings = get_non_default_options(options.rewriter);
  std::unique_ptr<Classifier> judge;
  if (!options.judge_model_name.empty()) {
    const StoredModel judge_model = StoredModel::find({.name = options.judge_model_name});
    if (!judge_model.label_set.get_benign_index()) {
      throw UserError(
          "--judge {}: none of its classes, {}, is known to be benign. Name one 'normal' in its config.json.",
          options.judge_model_name, quote_values(judge_model.label_set.names()));
    }
    predict_options.files.output.check_not_model_file(judge_model.directory);
    judge = judge_model.load(predict_options.device_options);
    settings["judge"] = judge_model.compute_fingerprint();
  }
  const fs::path masked_lm_directory = locate_masked_lm(options, model);
  predict_options.files.output.check_not_model_file(masked_lm_directory);
  const auto masked_lm =
      get_neural_plugin().load_encoder_masked_lm(masked_lm_directory, predict_options.device_options);
  settings["filler"] = compute_weights_fingerprint(masked_lm_directory);
  const auto pipeline = stream.begin_output(model, predict_options.device_options, settings);

  RewriteStatistics statistics;
  size_t judged_harmful_count = 0;
  for_each_batch([&] { return stream.next(); }, kBatchWordCount * pipeline->get_batch_scale_factor(),
                 ProgressBar("Softening", stream.post_count(), "posts"),
                 [&](std::span<const Post> posts) {
                   std::vector<Explanation> records = pipeline->run_with_classifier([&](Classifier& classifier) {
                     return rewrite_posts(posts, classifier, *masked_lm, options.rewriter);
                   });
                   if (judge) judged_harmful_count += evaluate_rewrites(records, *judge);
                   for (const Explanation& record : records) statistics.add(record.rewrite_result);
                   stream.write(posts, records);
                 });
  const size_t post_count = stream.finish(" in " + pipeline->precision());
  statistics.log_summary();
  if (judge) log_info("The judge finds {} of the {} results harmful.", judged_harmful_count, post_count);
  return {.post_count = post_count};
}

}  // namespace xmutest
