#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "methods.h"

namespace xmutest {
namespace {

/// Eq. 8's weights for unigrams, bigrams and trigrams.
constexpr std::array kNgramWeights{0.5, 0.3, 0.2};

/// Calls `visit(start, order)` for each n-gram of a post, by ascending `order` and then `start`.
template <class Visitor>
void for_each_ngram(size_t word_count, Visitor visit) {
  for (size_t order = 1; order <= kNgramWeights.size(); ++order) {
    for (size_t start = 0; start + order <= word_count; ++start) visit(start, order);
  }
}

/// The mean absolute difference of two distributions (Eq. 7).
double compute_distance(const Probabilities& a, const Probabilities& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
  return sum / static_cast<double>(a.size());
}

}  // namespace

std::vector<Attribution> compute_ngram_attributions(Classifier& classifier, std::span<const WordSequence> posts,
                                                    const Explainer& /*explainer*/) {
  std::vector<WordSequence> sequences;
  for (const WordSequence& post : posts) {
    sequences.push_back(post);
    for_each_ngram(post.size(), [&](size_t start, size_t order) {
      const auto ngram = std::span(post).subspan(start, order);
      sequences.emplace_back(ngram.begin(), ngram.end());
    });
  }
  const std::vector<Probabilities> outputs = classifier.classify(sequences);

  std::vector<Attribution> results;
  auto output = outputs.begin();
  for (const WordSequence& post : posts) {
    Attribution& result = results.emplace_back();
    result.probabilities = *output++;
    const size_t word_count = post.size();
    std::vector<double> word_distances(word_count);  // Eq. 8
    for_each_ngram(word_count, [&](size_t start, size_t order) {
      const double weighted_distance = kNgramWeights.at(order - 1) * compute_distance(result.probabilities, *output++);
      for (size_t word_index = start; word_index < start + order; ++word_index) {
        const size_t ngram_count = std::min({word_index + 1, word_count - word_index, order, word_count - order + 1});
        word_distances[word_index] += weighted_distance / static_cast<double>(ngram_count);
      }
    });
    const double total_distance = std::accumulate(word_distances.begin(), word_distances.end(), 0.0);
    for (const double word_distance : word_distances) {
      result.scores.push_back(1 - word_distance);
      result.distances.push_back(total_distance > 0 ? word_distance / total_distance
                                                    : 1 / static_cast<double>(word_count));  // Eq. 9
    }
  }
  return results;
}

}  // namespace xmutest
