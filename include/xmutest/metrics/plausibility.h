#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/metrics/averages.h"
#include "xmutest/metrics/metric.h"

namespace xmutest {

/// The published evaluation protocol by which an explanation is compared with a human rationale.
enum class Protocol : uint8_t { eraser, xmutest, hatexplain, hatebrxplain };
inline const std::vector<std::string> kProtocolNames{"eraser", "xmutest", "hatexplain", "hatebrxplain"};

/// A half-open range of word indices.
struct Span {
  size_t begin;
  size_t end;
};
/// Returns the maximal spans of nonzero elements of `mask`.
std::vector<Span> extract_spans(const std::vector<uint8_t>& mask);

/// One post's human rationale (`gold_mask`, with at least one nonzero element) and a predicted `predicted_mask` of
/// equal length.
struct RationalePair {
  std::vector<uint8_t> gold_mask;
  std::vector<uint8_t> predicted_mask;
  /// Empty if the explanation has no scores.
  std::vector<double> scores;
  /// Only for `hatebrxplain`: each word in lower case and, if there are several, each annotator's mask.
  std::vector<std::string> words;
  std::vector<std::vector<uint8_t>> annotator_masks;
};

/// One post's contribution to the plausibility metrics.
struct RationaleCounts {
  MatchCounts word_counts;
  MatchCounts span_counts;
  /// Trivial baselines: the expected counts for equally many random words, and the counts for selecting every word.
  MatchCounts random_word_counts;
  MatchCounts all_word_counts;
  std::optional<double> auprc;

  static RationaleCounts compute(const RationalePair& pair, Protocol protocol);
};

/// Accumulates per-post counts into the metrics that a protocol reports.
class PlausibilityAccumulator {
 public:
  void add(const RationaleCounts& counts, double weight = 1);
  void write_metrics(Protocol protocol, MetricValues& metrics) const;

 private:
  struct Accumulator {
    MatchCounts micro_counts;
    RunningMean precision, recall, f1;

    void add(const MatchCounts& counts, double weight);
  };

  Accumulator word_accumulator_, span_accumulator_, random_word_accumulator_, all_word_accumulator_;
  RunningMean auprc_;
  bool has_all_scores_ = true;
};

}  // namespace xmutest
