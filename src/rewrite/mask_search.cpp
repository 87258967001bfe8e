#include "mask_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "hypotheses.h"
#include "xmutest/rewrite/rewriter.h"

namespace xmutest {
namespace {

constexpr size_t kMaxMaskedWordCount = 32;

/// Returns the indices of the editable words by descending importance: the rationale, then other words up to half of
/// the post. At least one word is always excluded.
std::vector<size_t> rank_candidate_words(const Explanation& record) {
  const size_t word_count = record.scores.size();
  std::vector<size_t> ranked_indices(word_count);
  std::ranges::iota(ranked_indices, 0);
  std::ranges::stable_sort(ranked_indices, std::greater(), [&](size_t word_index) {
    return std::pair(record.rationale[word_index], record.scores[word_index]);
  });
  ranked_indices.resize(
      std::min({std::max(count_nonzero(record.rationale), (word_count + 1) / 2), word_count - 1, kMaxMaskedWordCount}));
  return ranked_indices;
}

/// The mask search for one post. It grows the mask while the cost can decrease, then removes each unnecessary word.
class MaskSearch {
 public:
  MaskSearch(const Explanation& record, double threshold)
      : text_(record.text.value_or("")),
        candidate_word_indices_(rank_candidate_words(record)),
        threshold_(threshold),
        word_count_(record.scores.size()),
        rationale_length_(count_nonzero(record.rationale)) {
    grow_mask();
  }

  [[nodiscard]] bool is_done() const { return candidate_mask_.empty(); }
  [[nodiscard]] WordSequence make_input() const { return MaskedText(text_, candidate_mask_).make_words({}); }

  void update(double harm_probability) {
    if (is_growing_) {
      if (const double cost = compute_cost(harm_probability); cost < min_cost_)
        std::tie(best_mask_, max_harm_probability_, unchecked_word_count_, min_cost_) =
            std::tuple(candidate_mask_, harm_probability, mask_size_, cost);
      if (max_harm_probability_ >= threshold_ && grow_mask()) return;
      is_growing_ = false;
      // Reserve half of the margin below `threshold_` for the replacement words.
      max_harm_probability_ = std::max(max_harm_probability_, std::midpoint(max_harm_probability_, threshold_));
    } else if (harm_probability <= max_harm_probability_) {
      best_mask_ = candidate_mask_;
    }
    candidate_mask_.clear();
    if (unchecked_word_count_ == 0 || count_nonzero(best_mask_) == 1) return;
    candidate_mask_ = best_mask_;
    candidate_mask_[candidate_word_indices_[--unchecked_word_count_]] = 0;
  }

  [[nodiscard]] std::vector<MaskAttempt> get_attempts() const {
    if (candidate_word_indices_.empty()) return {};
    if (!is_harmful_probability(max_harm_probability_))
      return {{best_mask_, std::max(max_harm_probability_, threshold_)}};
    if (best_mask_ == make_top_k_mask(1)) return {{best_mask_, threshold_}};
    return {{make_top_k_mask(1), threshold_}, {best_mask_, threshold_}};
  }

 private:
  /// Returns the cost of a mask of `mask_size_` words whose deletion gives `harm_probability`. Each word beyond the
  /// rationale adds `kEditPenalty`, and any benign mask costs less than any harmful one.
  [[nodiscard]] double compute_cost(double harm_probability) const {
    const size_t penalized_word_count = !is_harmful_probability(harm_probability)
                                            ? mask_size_ - std::min(mask_size_, rationale_length_)
                                            : 2 * kMaxMaskedWordCount;
    return compute_log_harm(harm_probability) + kEditPenalty * static_cast<double>(penalized_word_count);
  }

  [[nodiscard]] Mask make_top_k_mask(size_t top_k) const {
    Mask mask(word_count_);
    for (const size_t word_index : std::span(candidate_word_indices_).first(top_k)) mask[word_index] = 1;
    return mask;
  }

  /// Returns false if no larger mask can have a lower cost.
  bool grow_mask() {
    if (mask_size_ == candidate_word_indices_.size()) return false;
    mask_size_ = std::min(candidate_word_indices_.size(), std::max(mask_size_ + 1, mask_size_ * 3 / 2));
    candidate_mask_ = make_top_k_mask(mask_size_);
    return compute_cost(0) < min_cost_;
  }

  std::string text_;
  std::vector<size_t> candidate_word_indices_;
  double threshold_;
  size_t word_count_, rationale_length_;
  Mask candidate_mask_, best_mask_;
  bool is_growing_ = true;
  size_t mask_size_ = 0;
  /// The number of masked words that have not yet been tested for removal.
  size_t unchecked_word_count_ = 0;
  /// While growing, the harm probability of `best_mask_`. Afterwards, the maximum allowed after removing a word.
  double max_harm_probability_ = HUGE_VAL;
  double min_cost_ = HUGE_VAL;
};

}  // namespace

std::vector<std::vector<MaskAttempt>> search_masks(std::span<const Explanation> records, Classifier& classifier,
                                                   double threshold) {
  std::vector<MaskSearch> searches;
  searches.reserve(records.size());
  for (const Explanation& record : records) searches.emplace_back(record, threshold);
  while (true) {
    std::vector<MaskSearch*> active_searches;
    std::vector<WordSequence> inputs;
    for (MaskSearch& search : searches) {
      if (!search.is_done()) inputs.push_back(active_searches.emplace_back(&search)->make_input());
    }
    if (active_searches.empty()) break;
    for (size_t i = 0; const Probabilities& output : classifier.classify(inputs))
      active_searches[i++]->update(classifier.label_set().get_harm_probability(output));
  }
  std::vector<std::vector<MaskAttempt>> attempts_by_post(searches.size());
  std::ranges::transform(searches, attempts_by_post.begin(), &MaskSearch::get_attempts);
  return attempts_by_post;
}

}  // namespace xmutest
