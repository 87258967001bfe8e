#include "xmutest/metrics/scorer.h"

namespace xmutest {

Scorer::Scorer(std::vector<ExampleMetrics> post_metrics, size_t benign_label, Protocol protocol)
    : post_count_(post_metrics.size()), protocol_(protocol) {
  std::vector<std::vector<double>> probabilities;
  std::vector<BiasMetrics::Post> bias_posts;
  for (uint32_t index = 0; index < post_metrics.size(); ++index) {
    ExampleMetrics& post = post_metrics[index];
    if (post.rationale_counts) rationale_counts_.emplace_back(index, *post.rationale_counts);
    for (const auto& [metric, value] : post.metric_values)
      metric_columns_[static_cast<size_t>(metric)].emplace_back(index, value);
    if (!post.labels) continue;
    gold_labels_.push_back(post.labels->first);
    predicted_labels_.push_back(post.labels->second);
    binary_gold_labels_.push_back(gold_labels_.back() != benign_label ? 1 : 0);
    binary_predicted_labels_.push_back(
        post.is_predicted_harmful.value_or(predicted_labels_.back() != benign_label) ? 1 : 0);
    if (post.probabilities.empty()) continue;
    bias_posts.push_back({.is_harmful = gold_labels_.back() != benign_label,
                          .harmful_probability = 1 - post.probabilities[benign_label],
                          .target_groups = std::move(post.target_groups)});
    probabilities.push_back(std::move(post.probabilities));
  }
  if (probabilities.size() < post_count_) return;
  auroc_.emplace(gold_labels_, probabilities);
  bias_metrics_.emplace(bias_posts);
}

MetricValues Scorer::compute_metrics(SampleWeights weights) const {
  MetricValues metrics;
  const ConfusionCounts confusion_counts(gold_labels_, predicted_labels_, weights);
  const MatchCounts harmful_counts =
      ConfusionCounts(binary_gold_labels_, binary_predicted_labels_, weights).get_harmful_counts(0);
  metrics[Metric::accuracy] = confusion_counts.compute_accuracy();
  metrics[Metric::f1] = harmful_counts.compute_f1();
  metrics[Metric::harmful_precision] = harmful_counts.compute_precision();
  metrics[Metric::harmful_recall] = harmful_counts.compute_recall();
  metrics[Metric::macro_f1] = confusion_counts.compute_macro_f1();
  if (auroc_) metrics[Metric::auroc] = auroc_->compute(weights);
  if (bias_metrics_) bias_metrics_->write_metrics(weights, metrics);

  PlausibilityAccumulator plausibility_accumulator;
  for (const auto& [index, rationale_counts] : rationale_counts_)
    plausibility_accumulator.add(rationale_counts, weights[index]);
  plausibility_accumulator.write_metrics(protocol_, metrics);
  for (size_t i = 0; i < kMetricCount; ++i) {
    RunningMean mean;
    for (const auto& [index, value] : metric_columns_[i]) mean.add(value, weights[index]);
    if (mean.compute()) metrics.values[i] = mean.compute();
  }
  return metrics;
}

}  // namespace xmutest
