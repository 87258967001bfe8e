#include "integrated_gradients.h"

#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <numbers>
#include <numeric>

namespace xmutest {
namespace {

/// A quadrature node on [0, 1].
struct QuadratureNode {
  double alpha;
  double weight;
};

/// Returns the node at root `root_index` of the Legendre polynomial of degree `degree`, by Newton's method.
QuadratureNode compute_legendre_node(int root_index, int degree) {
  double x = std::cos(std::numbers::pi * (root_index + 0.75) / (degree + 0.5));
  double derivative = 1;
  for (int iteration = 0; iteration < 6; ++iteration) {
    double value = 1;
    double previous_value = 0;
    for (int n = 1; n <= degree; ++n)
      previous_value = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * previous_value) / n);
    derivative = degree * (x * value - previous_value) / (x * x - 1);
    x -= value / derivative;
  }
  return {.alpha = (1 - x) / 2, .weight = 1 / ((1 - x * x) * derivative * derivative)};
}

/// A subinterval of one sequence's integration path.
struct Interval {
  size_t sequence_index;
  double start_alpha, end_alpha;
  /// Each token's integral over the interval.
  TokenValues attributions;
  /// The change in probability over the interval, which `attributions` should sum to.
  double probability_change = 0;

  [[nodiscard]] double get_completeness_error() const {
    return std::reduce(attributions.begin(), attributions.end()) - probability_change;
  }
};

class Integrator {
 public:
  Integrator(const EncoderModel& encoder, std::span<const Sequence> sequences, std::span<const size_t> target_labels)
      : encoder_(encoder), sequences_(sequences), target_labels_(target_labels) {}

  /// Sets each interval's `attributions` from `n_steps` nodes and, with `measure_change`, its `probability_change`.
  void integrate(std::span<Interval* const> intervals, int n_steps, bool measure_change) {
    constexpr size_t kMaxBatchPoints = 512;
    for (Interval* interval : intervals) {
      interval->attributions.assign(sequences_[interval->sequence_index].ids.size(), 0);
      interval->probability_change = 0;
      if (!measure_change) continue;
      points_.push_back({.interval = interval, .alpha = interval->start_alpha, .endpoint_sign = -1});
      points_.push_back({.interval = interval, .alpha = interval->end_alpha, .endpoint_sign = 1});
    }
    for (int step = 0; step < n_steps; ++step) {
      const QuadratureNode node = compute_legendre_node(step, n_steps);
      for (Interval* interval : intervals) {
        const double interval_length = interval->end_alpha - interval->start_alpha;
        points_.push_back({.interval = interval,
                           .alpha = interval->start_alpha + node.alpha * interval_length,
                           .weight = node.weight * interval_length});
      }
      if (points_.size() >= kMaxBatchPoints || step + 1 == n_steps) accumulate_points();
    }
  }

 private:
  struct Point {
    Interval* interval;
    double alpha;
    double weight = 0;
    /// -1 at the interval's start, 1 at its end, and 0 at a quadrature node.
    double endpoint_sign = 0;
    double probability = 0;
  };

  void accumulate_points() {
    std::vector<Sequence> point_sequences;
    point_sequences.reserve(points_.size());
    for (const Point& point : points_) point_sequences.push_back(sequences_[point.interval->sequence_index]);
    const auto derivatives =
        compute_token_values(encoder_, point_sequences, [&](const PackedBatch& batch, auto sequence_indices) {
          return compute_path_derivatives(batch, sequence_indices);
        });
    for (size_t i = 0; const Point& point : std::exchange(points_, {})) {
      for (size_t token_index = 0; const double derivative : derivatives[i++])
        point.interval->attributions[token_index++] += point.weight * derivative;
      point.interval->probability_change += point.endpoint_sign * point.probability;
    }
  }

  /// Returns, for each token, the derivative of its sequence's probability along that token's path. Also stores the
  /// probabilities in `points_`.
  Tensor compute_path_derivatives(const PackedBatch& batch, std::span<const size_t> sequence_indices) {
    const at::Device device = encoder_.backend().device;
    const std::vector<int64_t>& cu_seqlens = batch.inner_layer_layout.cu_seqlens_k;
    std::vector<int64_t> baseline_ids = batch.ids;
    std::vector<float> alphas;
    std::vector<int64_t> batch_labels;
    for (size_t sequence_index = 0; sequence_index < sequence_indices.size(); ++sequence_index) {
      const Point& point = points_[sequence_indices[sequence_index]];
      std::fill(baseline_ids.begin() + cu_seqlens[sequence_index] + 1,
                baseline_ids.begin() + cu_seqlens[sequence_index + 1] - 1, encoder_.hparams().pad_token_id);
      alphas.resize(static_cast<size_t>(cu_seqlens[sequence_index + 1]), static_cast<float>(point.alpha));
      batch_labels.push_back(static_cast<int64_t>(target_labels_[point.interval->sequence_index]));
    }
    alphas.resize(batch.ids.size());
    const Tensor baseline_embeddings = encoder_.word_embeddings().forward(baseline_ids);
    const Tensor path_direction = encoder_.word_embeddings().forward(batch.ids) - baseline_embeddings;
    const Tensor input_embeddings =
        baseline_embeddings.addcmul(path_direction, at::tensor(alphas).to(device).unsqueeze(1)).requires_grad_();

    const at::AutoGradMode enable_grad(true);
    const Tensor probabilities = encoder_.forward(batch, input_embeddings, nullptr)
                                     .logits.softmax(1)
                                     .gather(1, make_index_tensor(batch_labels, device).unsqueeze(1));
    const Tensor cpu_probabilities = probabilities.cpu();
    for (size_t sequence_index = 0; sequence_index < sequence_indices.size(); ++sequence_index)
      points_[sequence_indices[sequence_index]].probability = cpu_probabilities.const_data_ptr<float>()[sequence_index];
    return (torch::autograd::grad({probabilities.sum()}, {input_embeddings})[0] * path_direction).sum(1);
  }

  const EncoderModel& encoder_;
  std::span<const Sequence> sequences_;
  std::span<const size_t> target_labels_;
  std::vector<Point> points_;
};

/// In each path that has not converged, bisects the interval with the largest error. Returns the new intervals.
std::vector<Interval*> bisect_worst_intervals(std::vector<std::vector<Interval>>& paths) {
  constexpr double kTolerance = 0.01;
  constexpr size_t kMaxIntervalCount = 48;
  const auto get_absolute_error = [](const Interval& interval) { return std::abs(interval.get_completeness_error()); };
  std::vector<Interval*> new_intervals;
  for (std::vector<Interval>& path : paths) {
    double completeness_error = 0;
    for (const Interval& interval : path) completeness_error += interval.get_completeness_error();
    const auto worst_interval = std::ranges::max_element(path, {}, get_absolute_error);
    // Two large errors can cancel by chance.
    if (std::max(std::abs(completeness_error), get_absolute_error(*worst_interval) / 2) <= kTolerance ||
        path.size() == kMaxIntervalCount)
      continue;
    const auto halves = path.insert(worst_interval, *worst_interval);
    halves[0].end_alpha = halves[1].start_alpha = std::midpoint(halves->start_alpha, halves->end_alpha);
    new_intervals.insert(new_intervals.end(), {&halves[0], &halves[1]});
  }
  return new_intervals;
}

}  // namespace

std::vector<TokenValues> compute_integrated_gradients(const EncoderModel& encoder, std::span<const Sequence> sequences,
                                                      std::span<const size_t> target_labels,
                                                      std::optional<int> n_steps) {
  constexpr int kInitialStepCount = 50;
  constexpr int kRefinementStepCount = 10;
  std::vector<std::vector<Interval>> paths(sequences.size());
  std::vector<Interval*> intervals;
  intervals.reserve(paths.size());
  for (std::vector<Interval>& path : paths)
    intervals.push_back(
        &path.emplace_back(Interval{.sequence_index = intervals.size(), .start_alpha = 0, .end_alpha = 1}));
  Integrator integrator(encoder, sequences, target_labels);
  integrator.integrate(intervals, n_steps.value_or(kInitialStepCount), /*measure_change=*/!n_steps);
  while (!n_steps && !(intervals = bisect_worst_intervals(paths)).empty())
    integrator.integrate(intervals, kRefinementStepCount, /*measure_change=*/true);

  std::vector<TokenValues> sequence_attributions;
  for (const std::vector<Interval>& path : paths) {
    TokenValues& attributions = sequence_attributions.emplace_back(path[0].attributions.size());
    for (const Interval& interval : path)
      std::ranges::transform(attributions, interval.attributions, attributions.begin(), std::plus());
  }
  return sequence_attributions;
}

}  // namespace xmutest
