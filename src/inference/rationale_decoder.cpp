#include "xmutest/inference/rationale_decoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "xmutest/inference/char_ngram_tagger.h"
#include "xmutest/metrics/plausibility.h"

namespace xmutest {
namespace {

/// Returns the non-empty mask that maximizes the sum of `2 p - lagrange_multiplier` over its words, minus
/// `span_penalty` for each span after the first.
Mask solve_relaxation(std::span<const double> probabilities, double lagrange_multiplier, double span_penalty) {
  // Dynamic programming: for each word, the score of the best mask that ends at it, and a backpointer to that mask's
  // previous word (to itself if there is none).
  std::vector<double> best_scores(probabilities.size());
  std::vector<size_t> backpointers(probabilities.size());
  size_t best_end_index = 0;
  for (size_t word_index = 0; word_index < probabilities.size(); ++word_index) {
    backpointers[word_index] = word_index;
    const auto relax_edge = [&](size_t predecessor, double score) {
      if (score <= best_scores[word_index]) return;
      best_scores[word_index] = score;
      backpointers[word_index] = predecessor;
    };
    if (word_index > 0) {
      relax_edge(word_index - 1, best_scores[word_index - 1]);
      relax_edge(best_end_index, best_scores[best_end_index] - span_penalty);
    }
    best_scores[word_index] += 2 * probabilities[word_index] - lagrange_multiplier;
    if (best_scores[word_index] > best_scores[best_end_index]) best_end_index = word_index;
  }
  Mask mask(probabilities.size());
  for (size_t word_index = best_end_index; mask[word_index] == 0; word_index = backpointers[word_index])
    mask[word_index] = 1;
  return mask;
}

}  // namespace

std::vector<double> RationaleDecoder::interpolate_logits(const WordSequence& words,
                                                         std::vector<double> head_probabilities) const {
  if (ngram_weight == 0) return head_probabilities;
  for (size_t word_index = 0; const double logit : ngram_tagger->compute_logits(words)) {
    const double head_probability = std::clamp(head_probabilities[word_index], 1e-12, 1 - 1e-7);
    head_probabilities[word_index++] =
        1 / (1 + std::exp((1 - ngram_weight) * std::log(1 / head_probability - 1) - ngram_weight * logit));
  }
  return head_probabilities;
}

// Dinkelbach's method: solving the relaxation with the current ratio as the multiplier gives a higher ratio, unless the
// current one is the maximum.
Mask RationaleDecoder::decode(std::span<const double> probabilities) const {
  if (probabilities.empty()) return {};
  const double expected_length = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  const auto compute_objective = [&](const Mask& mask) {
    const double expected_true_positives = std::inner_product(mask.begin(), mask.end(), probabilities.begin(), 0.0);
    const auto word_count = static_cast<double>(count_nonzero(mask));
    return (2 * expected_true_positives - word_cost * expected_length * word_count -
            span_cost * static_cast<double>(extract_spans(mask).size() - 1)) /
           (word_count + length_weight * expected_length);
  };
  Mask best_mask(probabilities.size());
  best_mask[static_cast<size_t>(std::ranges::max_element(probabilities) - probabilities.begin())] = 1;
  while (true) {
    const double lagrange_multiplier = compute_objective(best_mask);
    Mask candidate_mask = solve_relaxation(probabilities, lagrange_multiplier + word_cost * expected_length, span_cost);
    if (!(compute_objective(candidate_mask) > lagrange_multiplier)) return best_mask;
    best_mask = std::move(candidate_mask);
  }
}

}  // namespace xmutest
