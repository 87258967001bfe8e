#include "xmutest/metrics/agreement.h"

#include <algorithm>

namespace xmutest {
namespace {

std::optional<double> compute_kappa(double item_count, double agreement_count,
                                    const std::map<int, double>& first_annotator_counts,
                                    const std::map<int, double>& second_annotator_counts) {
  double expected_agreement = 0;
  for (const auto& [category, count] : first_annotator_counts) {
    if (const auto it = second_annotator_counts.find(category); it != second_annotator_counts.end())
      expected_agreement += count * it->second / (item_count * item_count);
  }
  if (item_count == 0 || expected_agreement > 1 - 1e-9) return std::nullopt;
  return (agreement_count / item_count - expected_agreement) / (1 - expected_agreement);
}

}  // namespace

void AnnotatorAgreement::add_item(std::span<const int> ratings) {
  const auto rating_count = static_cast<double>(std::ssize(ratings) - std::ranges::count(ratings, kMissingRating));
  if (rating_count < 2) return;
  ++item_count_;
  std::map<int, double> category_counts;
  for (const int rating : ratings) {
    if (rating != kMissingRating) ++category_counts[rating];
  }
  for (const auto& [category, category_count] : category_counts) {
    totals_.first_annotator_counts[category] += category_count / rating_count;
    totals_.agreement_count += category_count * (category_count - 1) / (rating_count * (rating_count - 1));
  }
  annotator_count_ = std::max(annotator_count_, ratings.size());
  if (annotator_count_ <= kMaxPairwiseAnnotatorCount) {
    add_pairwise_counts(ratings);
  } else {
    pair_counts_.clear();
  }
}

void AnnotatorAgreement::add_pairwise_counts(std::span<const int> ratings) {
  for (size_t a = 0; a < ratings.size(); ++a) {
    if (ratings[a] == kMissingRating) continue;
    for (size_t b = a + 1; b < ratings.size(); ++b) {
      if (ratings[b] == kMissingRating) continue;
      RatingCounts& pair_counts = pair_counts_[{a, b}];
      ++pair_counts.item_count;
      ++pair_counts.first_annotator_counts[ratings[a]];
      ++pair_counts.second_annotator_counts[ratings[b]];
      if (ratings[a] == ratings[b]) ++pair_counts.agreement_count;
    }
  }
}

std::optional<double> AnnotatorAgreement::compute_fleiss_kappa() const {
  return compute_kappa(static_cast<double>(item_count_), totals_.agreement_count, totals_.first_annotator_counts,
                       totals_.first_annotator_counts);
}

std::map<AnnotatorAgreement::AnnotatorPair, std::optional<double>> AnnotatorAgreement::compute_cohen_kappas() const {
  std::map<AnnotatorPair, std::optional<double>> kappas;
  for (const auto& [annotator_pair, counts] : pair_counts_)
    kappas[annotator_pair] = compute_kappa(counts.item_count, counts.agreement_count, counts.first_annotator_counts,
                                           counts.second_annotator_counts);
  return kappas;
}

}  // namespace xmutest
