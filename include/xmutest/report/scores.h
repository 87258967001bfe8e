#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/data/llm_status.h"
#include "xmutest/metrics/bootstrap.h"
#include "xmutest/util/json.h"

namespace xmutest {

/// The names and display properties of a metric.
struct MetricInfo {
  enum class Rank : uint8_t { primary, trivial_baseline, secondary };

  Metric metric;
  const char* key;
  /// Null for a metric that `format_scores` reports in a sentence.
  const char* title;
  /// The column heading in tables.
  const char* heading;
  Rank rank;
  /// 1 if higher is better, -1 if lower is, 0 if neither.
  int direction = 1;
  /// If non-null, `format_scores` starts a section with this heading here.
  const char* section = nullptr;
};
std::span<const MetricInfo> get_metric_infos();

/// The evaluation results of one explainer.
struct Scores {
  Estimates metrics;
  std::string protocol;
  /// Empty if faithfulness was not scored.
  std::string perturbation_mode;
  /// The fixed rationale length, if one was applied.
  std::optional<size_t> top_k;
  std::string method;
  std::string precision;
  /// The number of non-blank posts. Classification is scored on all but `excluded_post_count` of them, for which an LLM
  /// gave no prediction or a compared file has no record.
  size_t post_count = 0;
  size_t excluded_post_count = 0;
  /// LLM statuses of all posts, and of the posts labeled harmful, which content filters affect most.
  LlmCoverage status_coverage;
  LlmCoverage harmful_status_coverage;
  /// A description of the subset on which explanations were scored, and its size.
  std::string scored_subset;
  size_t scored_post_count = 0;
  /// The number of posts in the model's training and validation sets. Empty if unknown.
  std::optional<size_t> training_overlap_count;
  std::optional<size_t> validation_overlap_count;
  std::vector<BiasMetrics::Group> bias_groups;

  /// Sentences on the protocol and the posts, on an LLM's coverage, and on data leakage. The last two can be empty.
  [[nodiscard]] std::string describe_posts() const;
  [[nodiscard]] std::string describe_coverage() const;
  [[nodiscard]] std::string describe_leakage() const;
  [[nodiscard]] Json to_json() const;
};

/// Formats the metrics with one column per titled entry of `results`. All must be scored on the same posts.
std::string format_scores(const std::vector<std::pair<std::string, Scores>>& results);

}  // namespace xmutest
