#pragma once

#include <cmath>

#include "xmutest/data/explanation.h"
#include "xmutest/inference/classifier.h"

namespace xmutest {

/// The search minimizes log harm, so that halving `harm_probability` has a constant gain until it approaches 0.01.
inline double compute_log_harm(double harm_probability) {
  return std::log(harm_probability + 0.01);
}

/// The cost of editing one word, in units of `compute_log_harm`. Tuned on the Hindi and English validation sets.
inline constexpr double kEditPenalty = 0.2;

/// The words to edit, and the highest acceptable harm probability of the rewrite.
struct MaskAttempt {
  Mask mask;
  double max_harm_probability = 0;
};

/// Returns, for each record, the masks to try in order. Masks are evaluated by deleting their words, which takes one
/// forward pass. The result is a small mask whose deletion brings the harm probability below `threshold`, or as close
/// as `kEditPenalty` justifies. If no deletion is benign, the top-ranked word comes first, then the least harmful mask.
std::vector<std::vector<MaskAttempt>> search_masks(std::span<const Explanation> records, Classifier& classifier,
                                                   double threshold);

}  // namespace xmutest
