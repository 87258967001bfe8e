#pragma once

#include "xmutest/metrics/bias.h"
#include "xmutest/metrics/classification.h"
#include "xmutest/metrics/plausibility.h"

namespace xmutest {

/// One post's contribution to the metrics.
struct ExampleMetrics {
  /// The gold and predicted class indices. Set for every post or for none.
  std::optional<std::pair<size_t, size_t>> labels;
  /// The harmful-or-benign decision. If unset, it is derived from the predicted class.
  std::optional<bool> is_predicted_harmful;
  std::vector<double> probabilities;
  /// The groups that the post targets.
  std::vector<std::string> target_groups;
  std::optional<RationaleCounts> rationale_counts;
  /// Values of the metrics that are averaged over posts. Empty unless the post's explanation is scored.
  std::vector<std::pair<Metric, double>> metric_values;
};

/// Computes the metrics of one run under any weighting of its posts.
class Scorer {
 public:
  Scorer(std::vector<ExampleMetrics> post_metrics, size_t benign_label, Protocol protocol);

  [[nodiscard]] size_t size() const { return post_count_; }
  [[nodiscard]] MetricValues compute_metrics(SampleWeights weights = {}) const;
  [[nodiscard]] std::vector<BiasMetrics::Group> compute_bias_groups() const {
    return bias_metrics_ ? bias_metrics_->compute_groups() : std::vector<BiasMetrics::Group>();
  }

 private:
  /// (post index, value) pairs for the posts that have a value, in ascending order of index.
  template <class T>
  using Column = std::vector<std::pair<uint32_t, T>>;

  // Dense arrays, because the bootstrap reads them once per resample.
  size_t post_count_;
  Protocol protocol_;
  std::vector<size_t> gold_labels_, predicted_labels_;
  /// 0 for benign and 1 for harmful.
  std::vector<size_t> binary_gold_labels_, binary_predicted_labels_;
  Column<RationaleCounts> rationale_counts_;
  std::array<Column<double>, kMetricCount> metric_columns_;
  std::optional<Auroc> auroc_;
  std::optional<BiasMetrics> bias_metrics_;
};

}  // namespace xmutest
