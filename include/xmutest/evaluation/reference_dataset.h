#pragma once

#include "xmutest/data/post.h"
#include "xmutest/evaluation/scoring_options.h"

namespace xmutest {

/// The posts to score against, without the blank ones.
struct ReferenceDataset {
  ReferenceDataset(const std::string& path, const ScoringOptions& options);

  Corpus corpus;
  /// These are empty or have one entry per post: its value in the `--by` column, and its target groups.
  std::vector<std::string> slices;
  std::vector<std::vector<std::string>> target_groups;

  /// Returns a 16-digit hexadecimal hash of the posts' texts, independent of their order and of the file format.
  [[nodiscard]] std::string compute_hash() const;
};

}  // namespace xmutest
