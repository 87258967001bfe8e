#include "xmutest/report/scores.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "xmutest/data/explanation.h"

namespace xmutest {
namespace {

using enum Metric;
using enum MetricInfo::Rank;

const std::array<MetricInfo, kMetricCount> kMetricInfos{{
    {accuracy, "accuracy", "Accuracy", "Accuracy", primary, 1, "Classification"},
    {f1, "f1", "F1, harmful against benign", "F1", primary},
    {harmful_precision, "harmful_precision", "  precision", "Precision", secondary},
    {harmful_recall, "harmful_recall", "  recall", "Recall", secondary},
    {macro_f1, "macro_f1", "Macro-F1", "Macro-F1", primary},
    {auroc, "auroc", "AUROC", "AUROC", secondary},
    {bias_subgroup, "bias_subgroup", "Bias: subgroup AUC", "Subgroup AUC", secondary},
    {bias_bpsn, "bias_bpsn", "Bias: BPSN AUC", "BPSN AUC", secondary},
    {bias_bnsp, "bias_bnsp", "Bias: BNSP AUC", "BNSP AUC", secondary},
    {token_f1, "token_f1", "Token-F1, pooled", "Token-F1", primary, 1, "Plausibility"},
    {token_f1_random, "token_f1_random", "  of as many random words", "If random", trivial_baseline, 0},
    {token_f1_all_words, "token_f1_all_words", "  of every word", "If all", trivial_baseline, 0},
    {token_f1_mean, "token_f1_mean", "Token-F1, mean", "Mean token-F1", primary},
    {token_f1_mean_random, "token_f1_mean_random", "  of as many random words", "Mean if random", trivial_baseline, 0},
    {token_f1_mean_all_words, "token_f1_mean_all_words", "  of every word", "Mean if all", trivial_baseline, 0},
    {token_precision, "token_precision", "Token precision", "Token precision", secondary},
    {token_recall, "token_recall", "Token recall", "Token recall", secondary},
    {iou_f1, "iou_f1", "IOU-F1, pooled", "IOU-F1", primary},
    {iou_f1_mean, "iou_f1_mean", "IOU-F1, mean", "Mean IOU-F1", primary},
    {auprc, "auprc", "AUPRC", "AUPRC", secondary},
    {comprehensiveness, "comprehensiveness", "Comprehensiveness", "Comp.", primary, 1, "Faithfulness"},
    {sufficiency, "sufficiency", "Sufficiency (lower is better)", "Suff.", primary, -1},
    {aopc_comprehensiveness, "aopc_comprehensiveness", "AOPC of comprehensiveness", "AOPC comp.", secondary},
    {aopc_sufficiency, "aopc_sufficiency", "AOPC of sufficiency", "AOPC suff.", secondary, -1},
    {rationale_words, "rationale_words", "Words in a rationale", "Words", primary, 0, "Length"},
    {coverage, "coverage", nullptr, "Coverage", secondary},
    {coverage_harmful, "coverage_harmful", nullptr, "Of harmful", secondary},
}};

Json make_interval_json(const ConfidenceInterval& interval) {
  return {round_for_output(interval.low), round_for_output(interval.high)};
}

Json make_group_json(const BiasMetrics::Group& group) {
  Json json{{"posts", group.post_count}};
  for (const MetricInfo& metric_info : kMetricInfos) {
    if (const auto value = group.metrics[metric_info.metric]) json[metric_info.key] = round_for_output(*value);
  }
  return json;
}

std::string format_estimate(const std::optional<Estimate>& estimate, bool with_interval) {
  std::string cell = fmt::format("{:>10}", estimate ? fmt::format("{:.3f}", estimate->value) : "n/a");
  if (!with_interval || !estimate || !estimate->interval) return cell;
  return cell + fmt::format("   {:>6.3f} to {:.3f}", estimate->interval->low, estimate->interval->high);
}

}  // namespace

std::span<const MetricInfo> get_metric_infos() {
  return kMetricInfos;
}

std::string Scores::describe_posts() const {
  std::string text = fmt::format("Protocol {}; {} posts", protocol, post_count);
  text +=
      excluded_post_count > 0 ? fmt::format(", of which {} are left out of every metric.", excluded_post_count) : ".";
  if (!scored_subset.empty())
    text += fmt::format(" Explanations are scored on the {} {}", scored_post_count, scored_subset);
  if (top_k) text += fmt::format(", by their top {} words", *top_k);
  if (perturbation_mode == "delete") text += ", and faithfulness by deleting words";
  return scored_subset.empty() ? text : text + ".";
}

std::string Scores::describe_coverage() const {
  if (status_coverage.get_total_count() == 0) return "";
  std::string text = fmt::format("Coverage: the LLM answered for {} posts", status_coverage.describe_counts());
  if (harmful_status_coverage.get_total_count() == 0) return text + ".";
  return text + fmt::format(", and for {} of those labelled harmful.", harmful_status_coverage.describe_counts());
}

std::string Scores::describe_leakage() const {
  if (!training_overlap_count) return "";
  return fmt::format("The model was trained on {} of the posts and validated on {}.", *training_overlap_count,
                     validation_overlap_count.value_or(0));
}

Json Scores::to_json() const {
  const auto make_nullable_string = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
  const auto make_nullable_count = [](std::optional<size_t> value) { return value ? Json(*value) : Json(); };
  Json json{{"protocol", protocol}, {"posts", post_count}};
  Json intervals;
  Json deviations;
  Json differences;
  for (const MetricInfo& metric_info : kMetricInfos) {
    const auto& estimate = metrics[metric_info.metric];
    json[metric_info.key] = estimate ? Json(round_for_output(estimate->value)) : Json();
    if (!estimate) continue;
    if (estimate->interval) intervals[metric_info.key] = make_interval_json(*estimate->interval);
    if (estimate->standard_deviation) deviations[metric_info.key] = round_for_output(*estimate->standard_deviation);
    if (const auto& difference = estimate->difference) {
      differences[metric_info.key] = {{"value", round_for_output(difference->value)},
                                      {"interval", make_interval_json(difference->interval)},
                                      {"p", round_for_output(difference->p_value)}};
    }
  }
  Json status_counts;
  for (size_t i = 0; status_coverage.get_total_count() > 0 && i < kStatusNames.size(); ++i) {
    status_counts[kStatusNames[i]] = status_coverage.get_count(static_cast<LlmStatus>(i));
  }
  Json bias_groups_json;
  for (const BiasMetrics::Group& group : bias_groups) bias_groups_json[group.name] = make_group_json(group);
  json.update({{"statuses", status_counts},
               {"left_out", excluded_post_count},
               {"scored_posts", scored_post_count},
               {"scored_on", make_nullable_string(scored_subset)},
               {"method", make_nullable_string(method)},
               {"precision", make_nullable_string(precision)},
               {"removal", make_nullable_string(perturbation_mode)},
               {"top", make_nullable_count(top_k)},
               {"trained_on", make_nullable_count(training_overlap_count)},
               {"validated_on", make_nullable_count(validation_overlap_count)},
               {"intervals", intervals},
               {"deviations", deviations},
               {"differences", differences},
               {"bias_groups", bias_groups_json}});
  return json;
}

std::string format_scores(const std::vector<std::pair<std::string, Scores>>& results) {
  const Scores& first_scores = results.front().second;
  const auto has_interval = [](const auto& estimate) { return estimate && estimate->interval; };
  const bool with_intervals = results.size() == 1 && std::ranges::any_of(first_scores.metrics.values, has_interval);
  std::string output;
  for (const MetricInfo& metric_info : kMetricInfos) {
    if (metric_info.section != nullptr) {
      std::string heading = fmt::format("{:<32}", metric_info.section);
      for (const auto& [title, scores] : results) heading += fmt::format("{:>10}", output.empty() ? title : "");
      if (with_intervals && output.empty()) heading += "    95% interval";
      output += heading.substr(0, heading.find_last_not_of(' ') + 1) + "\n";
    }
    if (metric_info.title == nullptr || (metric_info.rank != primary && !first_scores.metrics[metric_info.metric]))
      continue;
    output += fmt::format("  {:<30}", metric_info.title);
    for (const auto& [title, scores] : results)
      output += format_estimate(scores.metrics[metric_info.metric], with_intervals);
    output += "\n";
  }
  for (const std::string& line :
       {"\n" + first_scores.describe_posts(), first_scores.describe_coverage(), first_scores.describe_leakage()}) {
    if (!line.empty()) output += line + "\n";
  }
  return output;
}

}  // namespace xmutest
