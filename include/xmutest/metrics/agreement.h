#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace xmutest {

/// Chance-corrected inter-annotator agreement. A kappa is undefined if the expected agreement is 1.
class AnnotatorAgreement {
 public:
  static constexpr int kMissingRating = -1;
  /// The number of pairs is quadratic, so Cohen's kappa is computed for at most this many annotators.
  static constexpr size_t kMaxPairwiseAnnotatorCount = 20;
  using AnnotatorPair = std::pair<size_t, size_t>;

  /// Adds one item. `ratings[i]` is annotator i's zero-based category, or `kMissingRating`. Items with fewer than two
  /// ratings are ignored.
  void add_item(std::span<const int> ratings);

  [[nodiscard]] size_t item_count() const { return item_count_; }
  /// Returns Fleiss' kappa. Items are weighted equally, whatever their number of ratings.
  [[nodiscard]] std::optional<double> compute_fleiss_kappa() const;
  /// Returns Cohen's kappa for each pair of annotators, over the items that both rated. Empty if there are more than
  /// `kMaxPairwiseAnnotatorCount` annotators.
  [[nodiscard]] std::map<AnnotatorPair, std::optional<double>> compute_cohen_kappas() const;

 private:
  struct RatingCounts {
    double item_count = 0;
    double agreement_count = 0;
    std::map<int, double> first_annotator_counts, second_annotator_counts;
  };

  void add_pairwise_counts(std::span<const int> ratings);

  size_t item_count_ = 0;
  size_t annotator_count_ = 0;
  RatingCounts totals_;
  std::map<AnnotatorPair, RatingCounts> pair_counts_;
};

}  // namespace xmutest
