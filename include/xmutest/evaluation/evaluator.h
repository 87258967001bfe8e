#pragma once

#include "xmutest/evaluation/reference_dataset.h"
#include "xmutest/explain/faithfulness.h"
#include "xmutest/report/report.h"

namespace xmutest {

/// One explainer's records for the gold posts, and the model that they explain.
struct Predictions {
  /// The file or system name, for messages.
  std::string source_name;
  /// One record per gold post, with an empty id if the file lacks the post. `classifier` fills in missing predictions.
  /// If `records` is empty, `classifier` also computes the explanations, by `--method`.
  std::vector<Explanation> records;
  const StoredModel* model = nullptr;
  Classifier* classifier = nullptr;
};

/// Returns the indices of the gold posts for which all `prediction_sets` have a usable record.
std::vector<size_t> find_common_posts(const ReferenceDataset& gold,
                                      std::span<const Predictions* const> prediction_sets);

/// The per-post comparison of one set of predictions with the gold labels and rationales.
struct EvaluationRun {
  /// All fields except `metrics` are set.
  Scores scores;
  Protocol protocol = Protocol::eraser;
  /// These have one entry per common post. Each record holds the rationale that was scored.
  std::vector<Post> posts;
  ExplainerColumn explainer_column;
  std::vector<ExampleMetrics> example_metrics;
  /// The indices into `posts` whose explanations were scored and, with a model, the faithfulness outputs of each.
  std::vector<size_t> scored_indices;
  std::vector<Faithfulness> faithfulness;

  [[nodiscard]] RationaleCounts compute_overlap(size_t post_index, const Explanation& record) const;
};

/// If `predictions` has no records, only the scored posts are explained, unless `explain_all_posts` is set.
EvaluationRun evaluate_predictions(const ReferenceDataset& gold, std::span<const size_t> common_indices,
                                   const Predictions& predictions, const ScoringOptions& options,
                                   bool explain_all_posts = false);

}  // namespace xmutest
