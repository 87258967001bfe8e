#include "linear_fit.h"

#include <Eigen/Cholesky>

namespace xmutest {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Weighted sums over the samples, where x is a sample's mask and y is its value.
struct LinearFit::WeightedSums {
  MatrixXd xx;
  VectorXd xy;
  double y = 0;
  double weight = 0;

  /// x is binary, so the sum of x equals the diagonal of `xx`.
  [[nodiscard]] VectorXd get_x_sum() const { return xx.diagonal(); }
};

LinearFit::LinearFit(size_t word_count) : sums_(std::make_unique<WeightedSums>()) {
  const auto size = static_cast<Eigen::Index>(word_count);
  sums_->xx.setZero(size, size);
  sums_->xy.setZero(size);
}

LinearFit::LinearFit(LinearFit&& other) noexcept = default;
LinearFit::~LinearFit() = default;

void LinearFit::add(const Mask& keep_mask, double value, double weight) {
  VectorXd weighted_mask(sums_->xy.size());
  std::ranges::transform(keep_mask, weighted_mask.begin(), [&](uint8_t is_kept) { return weight * is_kept; });
  for (Eigen::Index word_index = 0; const uint8_t is_kept : keep_mask) {
    if (is_kept != 0) sums_->xx.col(word_index) += weighted_mask;
    ++word_index;
  }
  sums_->xy += value * weighted_mask;
  sums_->y += value * weight;
  sums_->weight += weight;
}

WordScores LinearFit::solve_ridge() const {
  const VectorXd mean = sums_->get_x_sum() / sums_->weight;
  MatrixXd centered_gram_matrix = sums_->xx - sums_->get_x_sum() * mean.transpose();
  centered_gram_matrix.diagonal().array() += 1;
  const VectorXd solution = centered_gram_matrix.llt().solve(VectorXd(sums_->xy - sums_->y * mean));
  return {solution.begin(), solution.end()};
}

WordScores LinearFit::solve_constrained(double empty_value, double full_value) const {
  // With fewer samples than words the system is singular; a tiny ridge penalty selects the minimum-norm solution.
  MatrixXd gram_matrix = sums_->xx;
  gram_matrix.diagonal().array() += 1e-9;
  const Eigen::LLT<MatrixXd> solver(gram_matrix);
  const VectorXd unconstrained_solution = solver.solve(VectorXd(sums_->xy - empty_value * sums_->get_x_sum()));
  const VectorXd correction = solver.solve(VectorXd(VectorXd::Ones(unconstrained_solution.size())));
  const VectorXd solution = unconstrained_solution +
                            (full_value - empty_value - unconstrained_solution.sum()) / correction.sum() * correction;
  return {solution.begin(), solution.end()};
}

}  // namespace xmutest
