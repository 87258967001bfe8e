#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace xmutest {

/// The weight of each post, such as its multiplicity in a bootstrap sample. If `values` is empty, every weight is 1.
struct SampleWeights {
  std::span<const double> values;

  double operator[](size_t post_index) const { return values.empty() ? 1 : values[post_index]; }
};

/// Returns nullopt if `denominator` is 0.
inline std::optional<double> safe_divide(double numerator, double denominator) {
  return denominator == 0 ? std::nullopt : std::optional(numerator / denominator);
}

/// A weighted running mean, undefined while the total weight is 0.
class RunningMean {
 public:
  void add(std::optional<double> value, double weight = 1) {
    if (!value) return;
    weighted_sum_ += weight * *value;
    total_weight_ += weight;
  }
  [[nodiscard]] std::optional<double> compute() const { return safe_divide(weighted_sum_, total_weight_); }

 private:
  double weighted_sum_ = 0;
  double total_weight_ = 0;
};

/// The weighted counts from which precision, recall and F1 are computed.
struct MatchCounts {
  double true_positives = 0;
  double predicted_count = 0;
  double gold_count = 0;

  void add_prediction(bool is_predicted, bool is_gold, double weight = 1) {
    add({.true_positives = is_predicted && is_gold ? 1.0 : 0.0,
         .predicted_count = is_predicted ? 1.0 : 0.0,
         .gold_count = is_gold ? 1.0 : 0.0},
        weight);
  }
  void add(const MatchCounts& other, double weight) {
    true_positives += weight * other.true_positives;
    predicted_count += weight * other.predicted_count;
    gold_count += weight * other.gold_count;
  }
  [[nodiscard]] std::optional<double> compute_precision() const { return safe_divide(true_positives, predicted_count); }
  [[nodiscard]] std::optional<double> compute_recall() const { return safe_divide(true_positives, gold_count); }
  [[nodiscard]] std::optional<double> compute_f1() const {
    return safe_divide(2 * true_positives, predicted_count + gold_count);
  }
};

}  // namespace xmutest
