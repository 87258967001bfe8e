#pragma once

#include <memory>
#include <span>
#include <vector>

#include "xmutest/text/words.h"

namespace xmutest {

class CharNgramTagger;

/// Decodes word probabilities into a rationale. The probabilities p interpolate those of the token classification head
/// and the character n-gram tagger. The rationale is the non-empty set of words S that maximizes
///
///     (sum over S of (2 p - word_cost * sum of all p) - span_cost * (spans of S - 1))
///         / (words of S + length_weight * sum of all p).
///
/// With a `length_weight` of 1 and both costs 0, that approximates the expected F1 of S.
struct RationaleDecoder {
  /// Higher values give longer rationales; 0 gives a single word.
  double length_weight = 0.5;
  double span_cost = 0.25;
  /// A per-word penalty that grows with the expected rationale length.
  double word_cost = 0;
  /// The weight of `ngram_tagger` in the interpolated log-odds, in [0, 1].
  double ngram_weight = 0;
  std::shared_ptr<const CharNgramTagger> ngram_tagger;

  [[nodiscard]] std::vector<double> interpolate_logits(const WordSequence& words,
                                                       std::vector<double> head_probabilities) const;
  [[nodiscard]] Mask decode(std::span<const double> probabilities) const;
};

}  // namespace xmutest
