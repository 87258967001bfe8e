#include "xmutest/training/calibration.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace xmutest {
namespace {

double logit(double probability) {
  return std::log(std::max(probability, 1e-30));
}

}  // namespace

// The loss is convex in the inverse temperature, so damped Newton steps converge to its minimum.
Calibration Calibration::fit(std::span<const std::vector<double>> predictions, std::span<const size_t> labels,
                             std::span<const double> class_weights) {
  constexpr int kMaxIterations = 200;
  constexpr double kMinInverseTemperature = 0.1;  // A negative value would reverse the order of the classes.
  Calibration calibration;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    double gradient = calibration.inverse_temperature - 1;
    double curvature = 1;
    for (const auto& [prediction, true_label] : std::views::zip(predictions, labels)) {
      double mean_logit = 0;
      double mean_squared_logit = 0;
      for (size_t label = 0; const double probability : calibration.apply(prediction)) {
        const double label_logit = logit(prediction[label++]);
        mean_logit += probability * label_logit;
        mean_squared_logit += probability * label_logit * label_logit;
      }
      gradient += class_weights[true_label] * (mean_logit - logit(prediction[true_label]));
      curvature += class_weights[true_label] * (mean_squared_logit - mean_logit * mean_logit);
    }
    const double next_inverse_temperature = std::max(
        kMinInverseTemperature, calibration.inverse_temperature - std::clamp(gradient / curvature, -0.25, 0.25));
    if (std::abs(next_inverse_temperature - std::exchange(calibration.inverse_temperature, next_inverse_temperature)) <
        1e-4)
      break;
  }
  return calibration;
}

std::vector<double> Calibration::apply(std::vector<double> probabilities) const {
  if (inverse_temperature == 1) return probabilities;
  double exp_sum = 0;
  for (double& value : probabilities) exp_sum += value = std::exp(inverse_temperature * logit(value));
  for (double& value : probabilities) value /= exp_sum;
  return probabilities;
}

}  // namespace xmutest
