#include "xmutest/metrics/bootstrap.h"

#include <cmath>
#include <numeric>

#include "xmutest/util/random.h"

namespace xmutest {
namespace {

std::vector<MetricValues> compute_run_metrics(const std::vector<Scorer>& runs, SampleWeights weights = {}) {
  std::vector<MetricValues> metrics(runs.size());
  std::ranges::transform(runs, metrics.begin(), [&](const Scorer& run) { return run.compute_metrics(weights); });
  return metrics;
}

MetricValues average_metrics(const std::vector<MetricValues>& run_metrics) {
  std::array<RunningMean, kMetricCount> means;
  for (const MetricValues& run : run_metrics) {
    for (size_t i = 0; const auto& value : run.values) means[i++].add(value);
  }
  MetricValues metrics;
  std::ranges::transform(means, metrics.values.begin(), &RunningMean::compute);
  return metrics;
}

/// A figure in each sample where it is defined, less its value in `others` if there are any.
std::vector<double> collect_metric_values(std::span<const MetricValues> samples, size_t metric_index,
                                          std::span<const MetricValues> reference_samples = {}) {
  std::vector<double> values;
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto value = samples[i].values[metric_index];
    const std::optional<double> reference_value =
        reference_samples.empty() ? 0 : reference_samples[i].values[metric_index];
    if (value && reference_value) values.push_back(*value - *reference_value);
  }
  return values;
}

ConfidenceInterval compute_percentile_interval(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t tail_count = values.size() / 40;
  return {.low = values[tail_count], .high = values[values.size() - 1 - tail_count]};
}

double compute_p_value(const std::vector<double>& differences) {
  const auto nonpositive_count = std::ranges::count_if(differences, [](double value) { return value <= 0; });
  const auto nonnegative_count = std::ranges::count_if(differences, [](double value) { return value >= 0; });
  return std::min(1.0, 2 * static_cast<double>(std::min(nonpositive_count, nonnegative_count) + 1) /
                           static_cast<double>(differences.size() + 1));
}

}  // namespace

Estimate Estimate::from_runs(std::span<const double> run_values) {
  const auto run_count = static_cast<double>(run_values.size());
  Estimate estimate{.value = std::accumulate(run_values.begin(), run_values.end(), 0.0) / run_count};
  double sum_of_squares = 0;
  for (const double value : run_values) sum_of_squares += (value - estimate.value) * (value - estimate.value);
  if (run_count > 1) estimate.standard_deviation = std::sqrt(sum_of_squares / (run_count - 1));
  return estimate;
}

std::vector<Estimates> run_bootstrap(std::span<const std::vector<Scorer>> systems, size_t reference_index,
                                     size_t sample_count) {
  std::vector<std::vector<MetricValues>> sample_metrics(systems.size());
  Random rng(1);
  for (size_t sample_index = 0; sample_index < sample_count; ++sample_index) {
    std::vector<double> resample_weights(systems[reference_index].front().size());
    for (size_t draw_index = 0; draw_index < resample_weights.size(); ++draw_index)
      resample_weights[rng.next() % resample_weights.size()] += 1;
    for (size_t i = 0; i < systems.size(); ++i)
      sample_metrics[i].push_back(average_metrics(compute_run_metrics(systems[i], {resample_weights})));
  }

  const MetricValues reference_metrics = average_metrics(compute_run_metrics(systems[reference_index]));
  std::vector<Estimates> system_estimates(systems.size());
  for (size_t i = 0; i < systems.size(); ++i) {
    const std::vector<MetricValues> run_metrics = compute_run_metrics(systems[i]);
    for (size_t metric_index = 0; metric_index < kMetricCount; ++metric_index) {
      const std::vector<double> run_values = collect_metric_values(run_metrics, metric_index);
      if (run_values.empty()) continue;
      Estimate estimate = Estimate::from_runs(run_values);
      if (const auto bootstrap_values = collect_metric_values(sample_metrics[i], metric_index);
          !bootstrap_values.empty())
        estimate.interval = compute_percentile_interval(bootstrap_values);
      if (const auto differences =
              collect_metric_values(sample_metrics[i], metric_index, sample_metrics[reference_index]);
          i != reference_index && !differences.empty()) {
        estimate.difference = {.value = estimate.value - reference_metrics.values[metric_index].value_or(0),
                               .interval = compute_percentile_interval(differences),
                               .p_value = compute_p_value(differences)};
      }
      system_estimates[i].values[metric_index] = estimate;
    }
  }
  return system_estimates;
}

}  // namespace xmutest
