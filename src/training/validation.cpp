#include "xmutest/training/validation.h"

#include <cmath>
#include <set>
#include <tuple>

#include "xmutest/metrics/classification.h"
#include "xmutest/metrics/plausibility.h"

namespace xmutest {
namespace {

/// Evaluates rationale decoders on the head's probabilities for the harmful posts that have a rationale.
class RationaleEvaluator {
 public:
  RationaleEvaluator(Classifier& classifier, std::span<const LabeledPost> posts) {
    for (const LabeledPost& post : posts) {
      if (!post.has_harmful_rationale(classifier.label_set().get_benign_index())) continue;
      posts_.push_back(post.words);
      reference_rationales_.push_back(post.get_rationale_mask());
    }
    word_probabilities_ = classifier.compute_attributions({.method = AttributionRequest::Method::head}, posts_);
  }

  [[nodiscard]] size_t size() const { return reference_rationales_.size(); }

  /// Sets `ngram_weight` to the value with the lowest Brier score, and replaces the stored probabilities with the
  /// interpolated ones.
  void tune_ngram_weight(RationaleDecoder& rationale_decoder) {
    double min_loss = HUGE_VAL;
    std::vector<WordScores> best_probabilities = word_probabilities_;
    for (RationaleDecoder candidate_decoder = rationale_decoder;
         const double weight : {0.0, 0.2, 0.35, 0.5, 0.65, 0.8}) {
      candidate_decoder.ngram_weight = weight;
      std::vector<WordScores> interpolated_probabilities;
      double loss = 0;
      for (size_t post_index = 0; post_index < posts_.size(); ++post_index) {
        const WordScores& probabilities = interpolated_probabilities.emplace_back(
            candidate_decoder.interpolate_logits(posts_[post_index], word_probabilities_[post_index]));
        for (size_t word_index = 0; word_index < probabilities.size(); ++word_index)
          loss += std::pow(probabilities[word_index] - reference_rationales_[post_index][word_index], 2) /
                  static_cast<double>(probabilities.size());
      }
      if (loss >= min_loss) continue;
      min_loss = loss;
      best_probabilities = std::move(interpolated_probabilities);
      rationale_decoder.ngram_weight = weight;
    }
    word_probabilities_ = std::move(best_probabilities);
  }

  [[nodiscard]] RationaleMetrics evaluate(const RationaleDecoder& rationale_decoder) const {
    PlausibilityAccumulator plausibility;
    MatchCounts word_counts;
    for (size_t post_index = 0; post_index < reference_rationales_.size(); ++post_index) {
      const RationaleCounts counts =
          RationaleCounts::compute({.gold_mask = reference_rationales_[post_index],
                                    .predicted_mask = rationale_decoder.decode(word_probabilities_[post_index])},
                                   Protocol::eraser);
      plausibility.add(counts);
      word_counts.add(counts.word_counts, 1);
    }
    MetricValues metrics;
    plausibility.write_metrics(Protocol::eraser, metrics);
    return {.token_f1 = metrics[Metric::token_f1_mean].value_or(0),
            .iou_f1 = metrics[Metric::iou_f1_mean].value_or(0),
            .length_ratio = word_counts.predicted_count / word_counts.gold_count};
  }

 private:
  std::vector<WordSequence> posts_;
  std::vector<Mask> reference_rationales_;
  std::vector<WordScores> word_probabilities_;
};

RationaleMetrics run_grid_search(const RationaleEvaluator& evaluator, RationaleDecoder& rationale_decoder) {
  // Longer rationales raise both metrics by themselves, and the explainer's repairs lengthen them further.
  constexpr double kMaxLengthRatio = 1.15;
  double best_score = -1;
  // Ties keep the first candidate, so each list starts with the default value.
  for (RationaleDecoder candidate_decoder = rationale_decoder; const double word_cost : {0.0, 0.01, 0.02}) {
    for (const double length_weight : {0.5, 0.4, 0.7, 0.3, 1.0, 0.2, 1.5, 0.1, 0.0}) {
      for (const double span_cost : {0.25, 0.1, 0.5, 0.0, 1.0}) {
        std::tie(candidate_decoder.length_weight, candidate_decoder.span_cost, candidate_decoder.word_cost) =
            std::tuple(length_weight, span_cost, word_cost);
        const RationaleMetrics result = evaluator.evaluate(candidate_decoder);
        if (result.length_ratio > kMaxLengthRatio || result.token_f1 + result.iou_f1 <= best_score) continue;
        rationale_decoder = candidate_decoder;
        best_score = result.token_f1 + result.iou_f1;
      }
    }
  }
  return evaluator.evaluate(rationale_decoder);
}

/// Returns each class's frequency in `training_posts` divided by its frequency in `labels`, which must contain every
/// class.
std::vector<double> compute_importance_weights(std::span<const LabeledPost> training_posts,
                                               std::span<const size_t> labels, size_t class_count) {
  std::vector<double> label_counts(class_count);
  for (const size_t label : labels) ++label_counts[label];
  const double size_ratio = static_cast<double>(labels.size()) / static_cast<double>(training_posts.size());
  std::vector<double> weights(class_count);
  for (const LabeledPost& post : training_posts) weights[post.label] += size_ratio / label_counts[post.label];
  return weights;
}

}  // namespace

ValidationResult validate_classifier(Classifier& classifier, std::span<const LabeledPost> posts,
                                     std::span<const LabeledPost> training_posts) {
  ValidationResult result;
  if (const auto rationale_decoder = classifier.rationale_decoder()) {
    if (const RationaleEvaluator evaluator(classifier, posts); evaluator.size() > 0)
      result.token_f1 = evaluator.evaluate(*rationale_decoder).token_f1;
  }
  std::vector<WordSequence> sequences;
  std::vector<size_t> labels;
  for (const LabeledPost& post : posts) {
    sequences.push_back(post.words);
    labels.push_back(post.label);
  }
  const std::vector<Probabilities> predictions = classifier.classify(sequences);
  const size_t class_count = classifier.label_set().size();
  if (!training_posts.empty() && std::set(labels.begin(), labels.end()).size() == class_count)
    result.calibration =
        Calibration::fit(predictions, labels, compute_importance_weights(training_posts, labels, class_count));
  const auto compute_metrics = [&](const Calibration& calibration) {
    std::vector<size_t> predicted_labels;
    RunningMean loss;
    for (const Probabilities& uncalibrated_probabilities : predictions) {
      const Probabilities probabilities = calibration.apply(uncalibrated_probabilities);
      loss.add(-std::log(std::max(probabilities[labels[predicted_labels.size()]], 1e-12)));
      predicted_labels.push_back(argmax(probabilities));
    }
    return ValidationResult::EvalMetrics{
        .loss = loss.compute().value_or(0),
        .macro_f1 = ConfusionCounts(labels, predicted_labels).compute_macro_f1().value_or(0)};
  };
  result.uncalibrated_metrics = compute_metrics({});
  result.calibrated_metrics = compute_metrics(result.calibration);
  return result;
}

TuningResult tune_rationale_decoder(RationaleDecoder& rationale_decoder, Classifier& classifier,
                                    std::span<const LabeledPost> posts) {
  RationaleEvaluator evaluator(classifier, posts);
  TuningResult result{.post_count = evaluator.size()};
  if (!result.has_enough_posts()) return result;
  RationaleDecoder head_only_decoder;
  result.head_only_metrics = run_grid_search(evaluator, head_only_decoder);
  if (rationale_decoder.ngram_tagger) evaluator.tune_ngram_weight(rationale_decoder);
  result.interpolated_metrics = run_grid_search(evaluator, rationale_decoder);
  return result;
}

}  // namespace xmutest
