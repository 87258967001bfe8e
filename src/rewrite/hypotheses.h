#pragma once

#include "masked_text.h"
#include "xmutest/rewrite/rewriter.h"

// Shared by all rewrite recipes. Each function takes many posts, so that the models run on large batches.
namespace xmutest {

struct Hypothesis {
  Replacements replacements;
  /// The masked language model's total log-probability of `replacements`.
  double log_probability = 0;
  double harm_probability = 0;
  double similarity = 0;
  /// Added to `similarity` when the hypotheses are ranked.
  double score_bonus = 0;

  [[nodiscard]] bool is_benign() const { return !is_harmful_probability(harm_probability); }
};

/// The current hypotheses for one masked post.
struct Beam {
  /// The index of the post's record.
  size_t post_index = 0;
  MaskedText masked_text;
  std::vector<Hypothesis> hypotheses;
  /// For beam search: the highest acceptable harm probability of a hypothesis that edits every masked word.
  double max_harm_probability = 0;
};

/// Sets `harm_probability` of each hypothesis.
void classify_hypotheses(std::span<Beam> beams, Classifier& classifier);

/// Ranks each beam by `similarity + score_bonus`. Stores the best hypothesis in `results` as the rewrite, and the next
/// ones as alternatives.
void select_most_similar_rewrites(std::span<Beam> beams, MaskedLanguageModel& masked_lm,
                                  std::span<RewriteResult> results);

/// Returns the final beams of the `search` recipe, in which every hypothesis is benign. A post without a benign
/// hypothesis has no beam.
std::vector<Beam> run_beam_search(std::span<const Explanation> records, Classifier& classifier,
                                  MaskedLanguageModel& masked_lm, const Rewriter& options);

}  // namespace xmutest
