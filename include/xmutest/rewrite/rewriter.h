#pragma once

#include <span>

#include "xmutest/data/explanation.h"
#include "xmutest/inference/classifier.h"
#include "xmutest/inference/masked_language_model.h"
#include "xmutest/util/options.h"

namespace xmutest {

/// A recipe for rewriting harmful posts, with its options.
struct Rewriter {
  enum class Recipe : uint8_t { search, hcdir, deletion };

  Recipe recipe = Recipe::search;
  int candidate_count = 10;
  int beam_size = 4;
  /// The `search` recipe targets a harm probability below this value.
  double harm_threshold = 0.07;

  void register_options(Options& options);

  /// Returns one result per record. `records` must explain posts that are predicted harmful.
  [[nodiscard]] std::vector<RewriteResult> rewrite_posts(std::span<const Explanation> records, Classifier& classifier,
                                                         MaskedLanguageModel& masked_lm) const;
};

}  // namespace xmutest
