#pragma once

#include "xmutest/metrics/scorer.h"

namespace xmutest {

/// A 95% percentile bootstrap interval.
struct ConfidenceInterval {
  double low = 0;
  double high = 0;
};

/// A system's metric minus the reference system's, on the same posts.
struct PairedDifference {
  double value = 0;
  ConfidenceInterval interval;
  /// Two-sided: twice the smaller of the fractions of bootstrap differences <= 0 and >= 0.
  double p_value = 1;
};

struct Estimate {
  /// The mean over runs.
  double value = 0;
  std::optional<ConfidenceInterval> interval;
  /// The sample standard deviation over runs, if there are several.
  std::optional<double> standard_deviation;
  std::optional<PairedDifference> difference;

  /// `run_values` has the metric's value in each run, and must not be empty.
  static Estimate from_runs(std::span<const double> run_values);
};
using Estimates = MetricMap<Estimate>;

/// Each of `systems` has one or more runs, all on the same posts. All systems share the `sample_count` resamples, so
/// the differences from `systems[reference_index]` are paired. The seed is fixed.
std::vector<Estimates> run_bootstrap(std::span<const std::vector<Scorer>> systems, size_t reference_index,
                                     size_t sample_count);

}  // namespace xmutest
