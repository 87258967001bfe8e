#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "xmutest/metrics/ranking.h"

// Labels are class indices. A metric that is undefined for its input is nullopt, never 0.
namespace xmutest {

class ConfusionCounts {
 public:
  ConfusionCounts(std::span<const size_t> gold_labels, std::span<const size_t> predicted_labels,
                  SampleWeights weights = {});

  [[nodiscard]] std::optional<double> compute_accuracy() const;
  /// Returns binary counts in which every class except `benign_label` is positive.
  [[nodiscard]] MatchCounts get_harmful_counts(size_t benign_label) const;
  /// The mean F1 of the classes that occur in the gold or the predicted labels.
  [[nodiscard]] std::optional<double> compute_macro_f1() const;

 private:
  /// Indexed by class.
  std::vector<MatchCounts> class_counts_;
  MatchCounts totals_;
};

/// Macro-averaged one-vs-rest ROC AUC over the classes that occur in `gold_labels`.
class Auroc {
 public:
  /// `probabilities` has shape [post][class].
  Auroc(std::vector<size_t> gold_labels, std::span<const std::vector<double>> probabilities);

  [[nodiscard]] std::optional<double> compute(SampleWeights weights = {}) const;

 private:
  std::vector<size_t> gold_labels_;
  std::vector<Ranking> class_rankings_;
};

}  // namespace xmutest
