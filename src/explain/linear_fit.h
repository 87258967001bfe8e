#pragma once

#include <memory>

#include "xmutest/inference/classifier.h"

namespace xmutest {

/// Weighted least-squares regression of `value` on `keep_mask`. Stores sufficient statistics, not the samples.
class LinearFit {
 public:
  explicit LinearFit(size_t word_count);
  LinearFit(LinearFit&& other) noexcept;
  ~LinearFit();

  void add(const Mask& keep_mask, double value, double weight);

  /// Returns the coefficients of ridge regression with an intercept and an L2 penalty of 1.
  [[nodiscard]] WordScores solve_ridge() const;
  /// Returns coefficients that sum to `full_value - empty_value`, with the intercept fixed at `empty_value`.
  [[nodiscard]] WordScores solve_constrained(double empty_value, double full_value) const;

 private:
  struct WeightedSums;
  std::unique_ptr<WeightedSums> sums_;
};

}  // namespace xmutest
