#include "xmutest/metrics/plausibility.h"

#include <algorithm>
#include <set>

#include "xmutest/metrics/ranking.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

using RationaleMask = std::vector<uint8_t>;

/// Returns 2 * intersection - union of `a` and `b`, which is >= 0 exactly if their IoU is >= 0.5.
ptrdiff_t compute_iou_margin(Span a, Span b) {
  const auto intersection =
      static_cast<ptrdiff_t>(std::min(a.end, b.end)) - static_cast<ptrdiff_t>(std::max(a.begin, b.begin));
  return 2 * intersection - static_cast<ptrdiff_t>(std::max(a.end, b.end) - std::min(a.begin, b.begin));
}

std::vector<Span> make_single_word_spans(const RationaleMask& mask) {
  std::vector<Span> spans;
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] != 0) spans.push_back({.begin = i, .end = i + 1});
  }
  return spans;
}

MatchCounts match_best_spans(const std::vector<Span>& predicted_spans, const std::vector<Span>& gold_spans) {
  MatchCounts match_counts{.predicted_count = static_cast<double>(predicted_spans.size()),
                           .gold_count = static_cast<double>(gold_spans.size())};
  for (const Span span : predicted_spans) {
    if (std::ranges::any_of(gold_spans, [&](Span other) { return compute_iou_margin(span, other) >= 0; }))
      match_counts.true_positives += 1;
  }
  return match_counts;
}

/// The X-MuTeST authors count every pair of spans as a prediction.
MatchCounts match_all_pairs(const std::vector<Span>& predicted_spans, const std::vector<Span>& gold_spans) {
  MatchCounts match_counts{.predicted_count = static_cast<double>(predicted_spans.size() * gold_spans.size()),
                           .gold_count = static_cast<double>(gold_spans.size())};
  for (const Span span : gold_spans) {
    if (std::ranges::any_of(predicted_spans, [&](Span other) { return compute_iou_margin(span, other) > 0; }))
      match_counts.true_positives += 1;
  }
  return match_counts;
}

RationaleCounts compare_positions(const RationalePair& pair, Protocol protocol) {
  MatchCounts word_counts;
  for (size_t i = 0; i < pair.gold_mask.size(); ++i)
    word_counts.add_prediction(pair.predicted_mask[i] != 0, pair.gold_mask[i] != 0);
  const auto word_count = static_cast<double>(pair.gold_mask.size());
  const auto predicted_spans = protocol == Protocol::hatexplain ? make_single_word_spans(pair.predicted_mask)
                                                                : extract_spans(pair.predicted_mask);
  return {.word_counts = word_counts,
          .span_counts = (protocol == Protocol::xmutest ? match_all_pairs : match_best_spans)(
              predicted_spans, extract_spans(pair.gold_mask)),
          .random_word_counts = {.true_positives = word_counts.predicted_count * word_counts.gold_count / word_count,
                                 .predicted_count = word_counts.predicted_count,
                                 .gold_count = word_counts.gold_count},
          .all_word_counts = {.true_positives = word_counts.gold_count,
                              .predicted_count = word_count,
                              .gold_count = word_counts.gold_count}};
}

/// Compares sets of words, against the annotator that gives the highest F1.
RationaleCounts compare_word_sets(const RationalePair& pair) {
  constexpr int kSampleCount = 20;
  const auto make_word_set = [&](const RationaleMask& mask) {
    std::set<std::string_view> words;
    for (const Span word : make_single_word_spans(mask)) words.insert(pair.words[word.begin]);
    return words;
  };
  std::vector<std::set<std::string_view>> annotator_word_sets;
  for (const RationaleMask& mask :
       pair.annotator_masks.empty() ? std::vector<RationaleMask>{pair.gold_mask} : pair.annotator_masks) {
    if (auto words = make_word_set(mask); !words.empty()) annotator_word_sets.push_back(std::move(words));
  }
  const auto find_best_match = [&](const RationaleMask& mask) {
    const auto predicted_words = make_word_set(mask);
    std::vector<MatchCounts> annotator_counts;
    for (const auto& gold_words : annotator_word_sets) {
      const auto true_positives =
          std::ranges::count_if(predicted_words, [&](std::string_view word) { return gold_words.contains(word); });
      annotator_counts.push_back({.true_positives = static_cast<double>(true_positives),
                                  .predicted_count = static_cast<double>(predicted_words.size()),
                                  .gold_count = static_cast<double>(gold_words.size())});
    }
    return std::ranges::max(annotator_counts, {}, &MatchCounts::compute_f1);
  };
  const MatchCounts words = find_best_match(pair.predicted_mask);
  const bool is_iou_match =
      3 * words.true_positives >= words.predicted_count + words.gold_count;  // A Jaccard index of 0.5.
  RunningMean random_f1;
  RationaleMask shuffled_mask = pair.predicted_mask;
  std::ranges::sort(shuffled_mask);
  Random rng(pair.words.size());
  for (int sample_index = 0; sample_index < kSampleCount; ++sample_index) {
    rng.shuffle(shuffled_mask);
    random_f1.add(find_best_match(shuffled_mask).compute_f1());
  }
  return {
      .word_counts = words,
      .span_counts = {.true_positives = is_iou_match ? 1.0 : 0.0, .predicted_count = 1, .gold_count = 1},
      .random_word_counts = {.true_positives = random_f1.compute().value_or(0), .predicted_count = 1, .gold_count = 1},
      .all_word_counts = find_best_match(RationaleMask(pair.gold_mask.size(), 1))};
}

}  // namespace

std::vector<Span> extract_spans(const RationaleMask& mask) {
  std::vector<Span> spans;
  for (const Span word_span : make_single_word_spans(mask)) {
    if (spans.empty() || spans.back().end != word_span.begin) spans.push_back(word_span);
    spans.back().end = word_span.end;
  }
  return spans;
}

RationaleCounts RationaleCounts::compute(const RationalePair& pair, Protocol protocol) {
  RationaleCounts counts =
      protocol == Protocol::hatebrxplain ? compare_word_sets(pair) : compare_positions(pair, protocol);
  counts.auprc = Ranking(pair.scores).compute_pr_auc([&](size_t word_index) {
    return BinaryCounts::from_label(pair.gold_mask[word_index] != 0);
  });
  return counts;
}

void PlausibilityAccumulator::Accumulator::add(const MatchCounts& counts, double weight) {
  micro_counts.add(counts, weight);
  precision.add(counts.compute_precision(), weight);
  recall.add(counts.compute_recall(), weight);
  f1.add(counts.compute_f1(), weight);
}

void PlausibilityAccumulator::add(const RationaleCounts& counts, double weight) {
  if (weight == 0) return;
  word_accumulator_.add(counts.word_counts, weight);
  span_accumulator_.add(counts.span_counts, weight);
  random_word_accumulator_.add(counts.random_word_counts, weight);
  all_word_accumulator_.add(counts.all_word_counts, weight);
  auprc_.add(counts.auprc, weight);
  has_all_scores_ &= counts.auprc.has_value();
}

void PlausibilityAccumulator::write_metrics(Protocol protocol, MetricValues& metrics) const {
  const bool is_micro_averaged = protocol == Protocol::eraser || protocol == Protocol::xmutest;
  if (is_micro_averaged) {
    metrics[Metric::token_f1] = word_accumulator_.micro_counts.compute_f1();
    metrics[Metric::token_f1_random] = random_word_accumulator_.micro_counts.compute_f1();
    metrics[Metric::token_f1_all_words] = all_word_accumulator_.micro_counts.compute_f1();
    metrics[Metric::iou_f1] = span_accumulator_.micro_counts.compute_f1();
  }
  if (const auto recall = span_accumulator_.recall.compute(); recall && protocol != Protocol::xmutest) {
    metrics[Metric::token_f1_mean] = word_accumulator_.f1.compute();
    metrics[Metric::token_f1_mean_random] = random_word_accumulator_.f1.compute();
    metrics[Metric::token_f1_mean_all_words] = all_word_accumulator_.f1.compute();
    const double precision = span_accumulator_.precision.compute().value_or(0);
    metrics[Metric::iou_f1_mean] = safe_divide(2 * precision * *recall, precision + *recall).value_or(0);
  }
  metrics[Metric::token_precision] =
      is_micro_averaged ? word_accumulator_.micro_counts.compute_precision() : word_accumulator_.precision.compute();
  metrics[Metric::token_recall] =
      is_micro_averaged ? word_accumulator_.micro_counts.compute_recall() : word_accumulator_.recall.compute();
  if (has_all_scores_) metrics[Metric::auprc] = auprc_.compute();
}

}  // namespace xmutest
