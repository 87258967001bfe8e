#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace xmutest {

/// The metrics that `eval` reports, in display order.
enum class Metric : uint8_t {
  accuracy,
  f1,
  harmful_precision,
  harmful_recall,
  macro_f1,
  auroc,
  bias_subgroup,
  bias_bpsn,
  bias_bnsp,
  token_f1,
  token_f1_random,
  token_f1_all_words,
  token_f1_mean,
  token_f1_mean_random,
  token_f1_mean_all_words,
  token_precision,
  token_recall,
  iou_f1,
  iou_f1_mean,
  auprc,
  comprehensiveness,
  sufficiency,
  aopc_comprehensiveness,
  aopc_sufficiency,
  rationale_words,
  coverage,
  coverage_harmful,
};
inline constexpr size_t kMetricCount = static_cast<size_t>(Metric::coverage_harmful) + 1;

/// One `T` per metric; nullopt where the metric is undefined.
template <class T>
struct MetricMap {
  std::array<std::optional<T>, kMetricCount> values;

  std::optional<T>& operator[](Metric metric) { return values[static_cast<size_t>(metric)]; }
  const std::optional<T>& operator[](Metric metric) const { return values[static_cast<size_t>(metric)]; }
};
using MetricValues = MetricMap<double>;

}  // namespace xmutest
