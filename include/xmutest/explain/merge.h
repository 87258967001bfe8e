#pragma once

#include <cstdint>
#include <string>

#include "xmutest/data/explanation.h"
#include "xmutest/data/labels.h"
#include "xmutest/metrics/averages.h"

namespace xmutest {

/// Merges pairs of explanations of one post (Eq. 10 and 11), and accumulates their agreement and coverage.
class ExplanationMerger {
 public:
  /// `label_set` is that of the `first_record` records.
  ExplanationMerger(bool use_intersection, LabelSet label_set)
      : use_intersection_(use_intersection), label_set_(std::move(label_set)) {}

  /// Returns `first_record` with the merged rationale. If one record has no prediction, the other is used. Both must
  /// have the same words.
  Explanation merge_explanations(const Explanation& first_record, const Explanation& second_record);

  /// Logs the mean agreement.
  void log_agreement() const;
  [[nodiscard]] const LlmCoverage& coverage() const { return coverage_; }

 private:
  bool use_intersection_;
  LabelSet label_set_;
  LlmCoverage coverage_;
  /// Covers only posts predicted harmful: only there is a classifier's rationale comparable with an LLM's.
  RunningMean agreement_mean_;
  size_t compared_post_count_ = 0;
};

}  // namespace xmutest
