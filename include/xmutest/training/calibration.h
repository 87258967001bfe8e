#pragma once

#include <span>
#include <vector>

namespace xmutest {

/// Temperature scaling: multiplies a classifier's logits by `inverse_temperature`, which preserves the argmax.
struct Calibration {
  double inverse_temperature = 1;

  /// Returns the maximum a posteriori inverse temperature for the true `labels` under the class probabilities
  /// `predictions`, with the prior N(1, 1). Each post is weighted by `class_weights[label]`.
  static Calibration fit(std::span<const std::vector<double>> predictions, std::span<const size_t> labels,
                         std::span<const double> class_weights);
  [[nodiscard]] std::vector<double> apply(std::vector<double> probabilities) const;
};

}  // namespace xmutest
