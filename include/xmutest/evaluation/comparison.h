#pragma once

#include "xmutest/evaluation/evaluator.h"

namespace xmutest {

/// One row of a comparison table: an explainer, with one evaluation run per seed.
struct System {
  std::string name;
  std::vector<EvaluationRun> runs;
};

/// Returns one row per system, then two trivial baselines if there are human rationales. All systems must be evaluated
/// on the same posts.
ScoreTable compare_systems(std::string title, std::span<const System> systems, size_t reference_index,
                           const ScoringOptions& options, bool with_trivial_baselines = true);

/// Returns one row per system and value of the `--by` column.
ScoreTable compare_slices(const ReferenceDataset& gold, std::span<const size_t> common_indices,
                          std::span<const System> systems, const ScoringOptions& options);

/// Adds the posts and each system's first run to `report`. The system at `reference_index` comes first, then any LLM.
void add_posts_to_report(Report& report, std::span<const System> systems, size_t reference_index);

}  // namespace xmutest
