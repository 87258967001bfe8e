#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "xmutest/metrics/averages.h"

namespace xmutest {

/// The positive and negative weight of one item, or of all items at or above a score threshold.
struct BinaryCounts {
  double positive_weight = 0;
  double negative_weight = 0;

  static BinaryCounts from_label(bool is_positive, double weight = 1) {
    return {.positive_weight = is_positive ? weight : 0, .negative_weight = is_positive ? 0 : weight};
  }
};

/// Items sorted by score once, for any number of curves. `get_counts(item_index)` returns an item's `BinaryCounts`.
class Ranking {
 public:
  explicit Ranking(std::span<const double> scores) {
    for (const double score : scores) scored_indices_.emplace_back(score, scored_indices_.size());
    std::ranges::sort(scored_indices_, std::greater());
  }

  /// The area under the ROC curve.
  [[nodiscard]] std::optional<double> compute_roc_auc(const auto& get_counts) const {
    double area = 0;
    const BinaryCounts totals =
        sweep_thresholds(get_counts, [&](BinaryCounts previous_counts, BinaryCounts current_counts) {
          area += (current_counts.negative_weight - previous_counts.negative_weight) *
                  (current_counts.positive_weight + previous_counts.positive_weight) / 2;
        });
    return safe_divide(area, totals.positive_weight * totals.negative_weight);
  }

  /// The trapezoid area under the precision-recall curve, which starts at recall 0 and precision 1.
  [[nodiscard]] std::optional<double> compute_pr_auc(const auto& get_counts) const {
    const auto compute_precision = [](BinaryCounts counts) {
      return safe_divide(counts.positive_weight, counts.positive_weight + counts.negative_weight).value_or(1);
    };
    double area = 0;
    const BinaryCounts totals =
        sweep_thresholds(get_counts, [&](BinaryCounts previous_counts, BinaryCounts current_counts) {
          area += (current_counts.positive_weight - previous_counts.positive_weight) *
                  (compute_precision(current_counts) + compute_precision(previous_counts)) / 2;
        });
    return safe_divide(area, totals.positive_weight);
  }

 private:
  /// Calls `on_threshold(previous, current)` with the cumulative counts at each distinct score, in descending order.
  /// Returns the totals.
  BinaryCounts sweep_thresholds(const auto& get_counts, const auto& on_threshold) const {
    BinaryCounts previous_counts;
    BinaryCounts current_counts;
    for (size_t i = 0; i < scored_indices_.size(); ++i) {
      const BinaryCounts item_counts = get_counts(scored_indices_[i].second);
      current_counts = {.positive_weight = current_counts.positive_weight + item_counts.positive_weight,
                        .negative_weight = current_counts.negative_weight + item_counts.negative_weight};
      if (i + 1 == scored_indices_.size() || scored_indices_[i + 1].first != scored_indices_[i].first)
        on_threshold(std::exchange(previous_counts, current_counts), current_counts);
    }
    return current_counts;
  }

  std::vector<std::pair<double, size_t>> scored_indices_;
};

}  // namespace xmutest
