#include "xmutest/evaluation/evaluator.h"

#include <algorithm>
#include <numeric>

#include "provenance_check.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/explain/batching.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

template <class T>
std::vector<T> gather(const std::vector<T>& values, std::span<const size_t> indices) {
  std::vector<T> selected_values;
  for (const size_t index : values.empty() ? indices.first(0) : indices) selected_values.push_back(values[index]);
  return selected_values;
}

bool has_prediction(const Explanation& record) {
  return !record.label.empty() || !record.probabilities.empty();
}

/// Returns the classes of `records`. With `--binary`, `--benign` applies only if they have no benign class.
LabelSet get_record_label_set(std::span<const Explanation> records, const ScoringOptions& options) {
  const std::vector<std::string>& requested_benign_labels = options.model.benign_labels;
  if (!options.read_options.is_binary) return get_predicted_label_set(records, requested_benign_labels);
  LabelSet label_set = get_predicted_label_set(records, {});
  if (!label_set.get_benign_index()) label_set.set_benign_labels(requested_benign_labels);
  return label_set;
}

/// The model's classes, else those of the records' probabilities, else those of the gold labels.
LabelSet resolve_label_set(const Corpus& gold, const Predictions& predictions, const ScoringOptions& options) {
  const auto has_probabilities = [](const Explanation& record) { return !record.probabilities.empty(); };
  if (predictions.model != nullptr) {
    LabelSet label_set = predictions.model->label_set;
    if (std::ranges::any_of(predictions.records, has_probabilities) &&
        (options.model.benign_labels.empty() || options.read_options.is_binary))
      apply_recorded_benign_labels(predictions, label_set);
    return label_set;
  }
  if (std::ranges::any_of(predictions.records, has_probabilities)) {
    LabelSet label_set = get_record_label_set(predictions.records, options);
    if (!gold.has_labels || !label_set.has_placeholder_names() || label_set.find(gold.posts.front().label))
      return label_set;
    throw UserError("the explanations' classes have no names ({}). Explain the posts again with --labels.",
                    quote_values(label_set.names()));
  }
  if (!gold.has_labels) return {};
  const LabelSet predicted_label_set = get_predicted_label_set(predictions.records, {});
  const std::vector<std::string>& requested_benign_labels = options.model.benign_labels;
  if (!gold.label_schema.label_set().get_benign_index() && requested_benign_labels.size() == 1 &&
      predicted_label_set.find(requested_benign_labels.front())) {
    // The user names a benign class that only the predictions have.
    std::vector<std::string> label_names = gold.label_schema.label_set().names();
    label_names.push_back(requested_benign_labels.front());
    LabelSet label_set(std::move(label_names));
    label_set.set_benign_labels(requested_benign_labels);
    return label_set;
  }
  const std::vector<std::string> fallback_benign_names =
      predicted_label_set.get_benign_index() ? predicted_label_set.get_benign_names() : requested_benign_labels;
  return get_corpus_label_set(gold, fallback_benign_names.empty() ? kBenignLabel : fallback_benign_names.front());
}

/// A file with a single harmful class, such as a challenge set, can be scored regardless of that class's name.
bool has_single_unknown_harmful_label(const LabelSchema& schema, const LabelSet& label_set) {
  return schema.has_only_harmful_labels() && schema.label_set().size() == 1 &&
         !label_set.find(schema.label_set().names()[0]);
}

class Evaluator : public EvaluationRun {
 public:
  Evaluator(const ReferenceDataset& gold, std::span<const size_t> common_indices, const Predictions& predictions,
            const ScoringOptions& options)
      : predictions_(predictions),
        options_(options),
        gold_(gold.corpus),
        has_binary_labels_(has_binary_labels(predictions.records)) {
    protocol = options.protocol.value_or(Protocol::eraser);
    scores.protocol = kProtocolNames[static_cast<size_t>(protocol)];
    scores.post_count = gold_.posts.size();
    scores.excluded_post_count = scores.post_count - common_indices.size();
    explainer_column.label_set = resolve_label_set(gold_, predictions, options);
    const bool is_binary_task =
        options.read_options.is_binary || has_single_unknown_harmful_label(gold_.label_schema, label_set());
    explainer_column.is_binary = has_binary_labels_ || is_binary_task;
    if (gold_.has_labels) {
      if (!is_binary_task) label_set().check_size(gold_.name());
      align_labels(gold_, explainer_column.label_set, is_binary_task);
      benign_index_ = label_set().require_benign_index();
      gold_label_indices_ = get_label_indices(gold_, label_set());
      std::ranges::transform(gold_label_indices_, gold_label_indices_.begin(),
                             [&](size_t label) { return get_canonical_label_index(label); });
    }
    label_set().log_benign_label();
    for (size_t i = 0; i < predictions.records.size(); ++i) {
      scores.status_coverage.add(predictions.records[i].llm_annotation.status);
      if (gold_.has_labels && gold_label_indices_[i] != benign_index_)
        scores.harmful_status_coverage.add(predictions.records[i].llm_annotation.status);
    }
    posts = gather(gold_.posts, common_indices);
    gold_label_indices_ = gather(gold_label_indices_, common_indices);
    explainer_column.records = gather(predictions.records, common_indices);
    explainer_column.records.resize(posts.size());
    example_metrics.resize(posts.size());
    for (size_t i = 0; auto& targets : gather(gold.target_groups, common_indices))
      example_metrics[i++].target_groups = std::move(targets);
  }

  void run(bool explain_all_posts) {
    if (predictions_.classifier != nullptr) check_same_model(predictions_, posts, explainer_column.records);
    if (predictions_.model != nullptr && predictions_.model->manifest)
      count_training_overlap(*predictions_.model->manifest);
    const bool needs_explanations = predictions_.records.empty();
    std::vector<size_t> unpredicted_indices =
        find_indices([&](size_t i) { return !has_prediction(explainer_column.records[i]); });
    if (needs_explanations && explain_all_posts) explain_selected(std::exchange(unpredicted_indices, {}));
    if (predictions_.classifier != nullptr && !has_binary_labels_) predict_selected(unpredicted_indices);
    read_predictions();
    const auto has_rationale = [](const Explanation& record) { return !record.rationale.empty(); };
    if (needs_explanations || std::ranges::any_of(explainer_column.records, has_rationale)) {
      select_scored_posts();
      if (needs_explanations && !explain_all_posts) explain_selected(scored_indices);
      score_rationales();
      if (predictions_.classifier != nullptr) score_faithfulness();
    }
    scores.precision = predictions_.classifier != nullptr ? predictions_.classifier->precision()
                                                          : explainer_column.records.front().precision;
  }

 private:
  [[nodiscard]] const LabelSet& label_set() const { return explainer_column.label_set; }

  [[nodiscard]] size_t get_canonical_label_index(size_t label) const {
    return label_set().is_benign(label) ? benign_index_ : label;
  }

  [[nodiscard]] std::vector<size_t> find_indices(const std::function<bool(size_t)>& predicate) const {
    std::vector<size_t> indices;
    for (size_t i = 0; i < posts.size(); ++i) {
      if (predicate(i)) indices.push_back(i);
    }
    return indices;
  }

  void count_training_overlap(const Manifest& manifest) {
    const auto count_matches = [&](const std::set<std::string>& hashes) {
      return find_indices([&](size_t i) { return hashes.contains(hash_post(posts[i].text)); }).size();
    };
    const size_t overlap_count = count_matches(manifest.training_hashes);
    scores.training_overlap_count = overlap_count;
    scores.validation_overlap_count = count_matches(manifest.validation_hashes);
    if (overlap_count > 0) {
      log_warning("the model was trained on {} of the {} posts in {}, so its scores are inflated.", overlap_count,
                  posts.size(), gold_.name());
    }
  }

  void explain_selected(const std::vector<size_t>& indices) {
    for (size_t i = 0; Explanation& record :
                       explain_all_posts(*predictions_.classifier, options_.explainer, gather(posts, indices))) {
      explainer_column.records[indices[i++]] = std::move(record);
    }
  }

  void predict_selected(const std::vector<size_t>& indices) {
    for (size_t i = 0;
         Explanation& prediction : explain_all_posts(
             *predictions_.classifier, Explainer::make_prediction_only_explainer(), gather(posts, indices))) {
      Explanation& record = explainer_column.records[indices[i++]];
      record.label = std::move(prediction.label);
      record.probabilities = std::move(prediction.probabilities);
    }
  }

  void read_predictions() {
    if (std::ranges::none_of(explainer_column.records, has_prediction) || label_set().size() == 0) return;
    if (!gold_.has_labels) return;
    if (has_binary_labels_ && label_set().size() > 2) {
      log_info_once("The labels say only harmful or benign, so classification is scored as binary.");
    }
    const auto map_label = [&](size_t label_index) {
      return explainer_column.is_binary ? label_set().get_binary_class_index(label_set().is_benign(label_index))
                                        : get_canonical_label_index(label_index);
    };
    for (size_t i = 0; const Explanation& record : explainer_column.records) {
      Probabilities class_probabilities(label_set().size());
      for (const auto& [name, probability] : record.probabilities)
        class_probabilities[get_class_index(record, name)] = probability;
      const size_t predicted_index = record.label.empty() && !record.probabilities.empty()
                                         ? argmax(class_probabilities)
                                         : get_class_index(record, record.label);
      const bool predicts_harmful = is_harmful(record, label_set()).value_or(!label_set().is_benign(predicted_index));
      ExampleMetrics& metrics = example_metrics[i];
      metrics.labels = {map_label(gold_label_indices_[i++]), explainer_column.is_binary
                                                                 ? label_set().get_binary_class_index(!predicts_harmful)
                                                                 : map_label(predicted_index)};
      metrics.is_predicted_harmful = predicts_harmful;
      if (record.probabilities.size() != class_probabilities.size()) continue;
      metrics.probabilities.resize(class_probabilities.size());
      for (size_t label_index = 0; label_index < class_probabilities.size(); ++label_index)
        metrics.probabilities[map_label(label_index)] += class_probabilities[label_index];
    }
  }

  [[nodiscard]] size_t get_class_index(const Explanation& record, const std::string& label) const {
    if (has_binary_labels_ && !label.empty())
      return label_set().get_binary_class_index(normalize_label(label) == kBenignLabel);
    if (const auto index = label_set().find(label)) return *index;
    throw UserError("{}: id {} has the label {}, which is not one of the classes, {}.", predictions_.source_name,
                    quote(record.id), quote(label), quote_values(label_set().names()));
  }

  void select_scored_posts() {
    const auto select_posts = [&](const char* description, const std::function<bool(size_t)>& predicate) {
      scores.scored_subset = description;
      scored_indices = find_indices(predicate);
      scores.scored_post_count = scored_indices.size();
    };
    const auto is_gold_harmful = [&](size_t i) { return !gold_.has_labels || gold_label_indices_[i] != benign_index_; };
    select_posts(gold_.has_labels ? "harmful posts with a human rationale" : "posts with a human rationale",
                 [&](size_t i) { return is_gold_harmful(i) && count_nonzero(posts[i].rationale) > 0; });
    has_rationales_ = !scored_indices.empty();
    if (has_rationales_) return;
    if (gold_.has_labels) return select_posts("posts labelled harmful", is_gold_harmful);
    if (predictions_.classifier == nullptr) {
      throw UserError(
          "{} has no labels and no rationales to score against; its columns are {}. Name them with "
          "--label-column and --rationale-column, or give --model to score faithfulness.",
          gold_.name(), quote_values(gold_.columns));
    }
    static_cast<void>(label_set().require_benign_index());
    select_posts("posts predicted harmful",
                 [&](size_t i) { return is_harmful(explainer_column.records[i], label_set()) == true; });
  }

  void score_rationales() {
    constexpr size_t kHateXplainTopK = 5;
    std::optional<size_t> top_k = options_.explainer.top_k;
    if (!top_k && protocol == Protocol::hatexplain) top_k = kHateXplainTopK;
    const auto lacks_scores = [&](size_t i) { return explainer_column.records[i].scores.empty(); };
    if (std::ranges::none_of(scored_indices, lacks_scores)) scores.top_k = top_k;
    if (scores.top_k != top_k)
      log_warning("{} has no scores, so its rationales keep their own length.", predictions_.source_name);
    for (Explanation& record : explainer_column.records) {
      if (!scores.top_k || record.scores.empty()) continue;
      record.rationale = select_top_k(record.scores, top_k);
      record.faithfulness.reset();
    }
    for (const size_t i : scored_indices) {
      const Explanation& record = explainer_column.records[i];
      example_metrics[i].metric_values.emplace_back(Metric::rationale_words, count_nonzero(record.rationale));
      if (has_rationales_) example_metrics[i].rationale_counts = compute_overlap(i, record);
      scores.method = record.method;
    }
  }

  void score_faithfulness() {
    const PerturbationMode perturbation_mode = options_.perturbation_mode.value_or(
        protocol == Protocol::hatexplain ? PerturbationMode::erase : PerturbationMode::mask);
    scores.perturbation_mode = kPerturbationModeNames[static_cast<size_t>(perturbation_mode)];
    const bool all_have_scores =
        std::ranges::none_of(scored_indices, [&](size_t i) { return explainer_column.records[i].scores.empty(); });
    std::vector<PostWithRationale> inputs;
    inputs.reserve(scored_indices.size());
    for (const size_t i : scored_indices) {
      inputs.push_back({.words = to_word_sequence(split_words(posts[i].text)),
                        .rationale = explainer_column.records[i].rationale,
                        .scores = all_have_scores ? explainer_column.records[i].scores : WordScores()});
    }
    faithfulness = xmutest::compute_faithfulness(*predictions_.classifier, inputs, perturbation_mode);
    for (size_t i = 0; const Faithfulness& post_faithfulness : faithfulness) {
      auto& metric_values = example_metrics[scored_indices[i++]].metric_values;
      metric_values.emplace_back(Metric::comprehensiveness,
                                 post_faithfulness.compute_comprehensiveness(post_faithfulness.rationale_outputs));
      metric_values.emplace_back(Metric::sufficiency,
                                 post_faithfulness.compute_sufficiency(post_faithfulness.rationale_outputs));
      for (const Faithfulness::PerturbedOutputs& outputs : post_faithfulness.aopc_outputs) {
        metric_values.emplace_back(Metric::aopc_comprehensiveness,
                                   post_faithfulness.compute_comprehensiveness(outputs));
        metric_values.emplace_back(Metric::aopc_sufficiency, post_faithfulness.compute_sufficiency(outputs));
      }
    }
  }

  const Predictions& predictions_;
  const ScoringOptions& options_;
  Corpus gold_;
  bool has_binary_labels_;
  size_t benign_index_ = 0;
  /// The gold class index of each common post. Empty if the file has no labels.
  std::vector<size_t> gold_label_indices_;
  bool has_rationales_ = false;
};

}  // namespace

// A post without an LLM prediction is excluded from every metric, not scored as an empty rationale.
std::vector<size_t> find_common_posts(const ReferenceDataset& gold,
                                      std::span<const Predictions* const> prediction_sets) {
  std::vector<size_t> common_indices(gold.corpus.posts.size());
  std::ranges::iota(common_indices, 0);
  for (const Predictions* predictions : prediction_sets) {
    const auto& records = predictions->records;
    std::erase_if(common_indices, [&](size_t i) {
      return !records.empty() && (records[i].id.empty() || records[i].is_missing_prediction());
    });
    if (!common_indices.empty()) continue;
    Scores scores;
    for (const Explanation& record : records) scores.status_coverage.add(record.llm_annotation.status);
    throw UserError("{} has nothing to score{}. {}", predictions->source_name,
                    prediction_sets.size() > 1 ? " that the others have too" : "",
                    scores.status_coverage.get_total_count() > 0
                        ? scores.describe_coverage()
                        : "Do its ids match those of " + gold.corpus.name() + "?");
  }
  return common_indices;
}

RationaleCounts EvaluationRun::compute_overlap(size_t post_index, const Explanation& record) const {
  RationalePair rationale_pair{
      .gold_mask = posts[post_index].rationale, .predicted_mask = record.rationale, .scores = record.scores};
  if (protocol == Protocol::hatebrxplain) {
    for (const std::string_view word : split_words(posts[post_index].text))
      rationale_pair.words.push_back(normalize_casefold(word));
    rationale_pair.annotator_masks = posts[post_index].annotator_masks;
  }
  return RationaleCounts::compute(rationale_pair, protocol);
}

EvaluationRun evaluate_predictions(const ReferenceDataset& gold, std::span<const size_t> common_indices,
                                   const Predictions& predictions, const ScoringOptions& options,
                                   bool explain_all_posts) {
  Evaluator evaluator(gold, common_indices, predictions, options);
  evaluator.run(explain_all_posts);
  return std::move(static_cast<EvaluationRun&>(evaluator));
}

}  // namespace xmutest
