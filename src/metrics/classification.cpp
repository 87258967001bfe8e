#include "xmutest/metrics/classification.h"

namespace xmutest {

ConfusionCounts::ConfusionCounts(std::span<const size_t> gold_labels, std::span<const size_t> predicted_labels,
                                 SampleWeights weights) {
  for (size_t i = 0; i < gold_labels.size(); ++i) {
    class_counts_.resize(std::max({class_counts_.size(), gold_labels[i] + 1, predicted_labels[i] + 1}));
    class_counts_[gold_labels[i]].gold_count += weights[i];
    class_counts_[predicted_labels[i]].predicted_count += weights[i];
    if (gold_labels[i] == predicted_labels[i]) class_counts_[gold_labels[i]].true_positives += weights[i];
  }
  for (const MatchCounts& counts : class_counts_) totals_.add(counts, 1);
}

std::optional<double> ConfusionCounts::compute_accuracy() const {
  return totals_.compute_recall();
}

MatchCounts ConfusionCounts::get_harmful_counts(size_t benign_label) const {
  const MatchCounts benign_counts = benign_label < class_counts_.size() ? class_counts_[benign_label] : MatchCounts();
  return {.true_positives = totals_.gold_count - benign_counts.gold_count - benign_counts.predicted_count +
                            benign_counts.true_positives,
          .predicted_count = totals_.predicted_count - benign_counts.predicted_count,
          .gold_count = totals_.gold_count - benign_counts.gold_count};
}

std::optional<double> ConfusionCounts::compute_macro_f1() const {
  RunningMean mean;
  for (const MatchCounts& counts : class_counts_) mean.add(counts.compute_f1());
  return mean.compute();
}

Auroc::Auroc(std::vector<size_t> gold_labels, std::span<const std::vector<double>> probabilities)
    : gold_labels_(std::move(gold_labels)) {
  for (size_t label = 0; !probabilities.empty() && label < probabilities[0].size(); ++label) {
    std::vector<double> scores;
    for (const std::vector<double>& post_probabilities : probabilities) scores.push_back(post_probabilities[label]);
    class_rankings_.emplace_back(scores);
  }
}

std::optional<double> Auroc::compute(SampleWeights weights) const {
  RunningMean mean;
  for (size_t label = 0; label < class_rankings_.size(); ++label) {
    mean.add(class_rankings_[label].compute_roc_auc(
        [&](size_t i) { return BinaryCounts::from_label(gold_labels_[i] == label, weights[i]); }));
  }
  return mean.compute();
}

}  // namespace xmutest
