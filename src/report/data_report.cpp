#include "xmutest/report/data_report.h"

#include <nlohmann/json.hpp>

#include "xmutest/data/explanation.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

struct LengthSummary {
  size_t min_length = 0;
  size_t median_length = 0;
  size_t max_length = 0;
  std::optional<double> mean_length;

  explicit LengthSummary(const DatasetStatistics& statistics) {
    if (statistics.word_count_histogram.empty()) return;
    const size_t post_count = statistics.post_count - statistics.blank_post_issues.count;
    min_length = statistics.word_count_histogram.begin()->first;
    max_length = statistics.word_count_histogram.rbegin()->first;
    size_t cumulative_count = 0;
    size_t total_word_count = 0;
    for (const auto& [word_count, count] : statistics.word_count_histogram) {
      if (2 * cumulative_count < post_count) median_length = word_count;
      cumulative_count += count;
      total_word_count += word_count * count;
    }
    mean_length = static_cast<double>(total_word_count) / static_cast<double>(post_count);
  }
};

double compute_fraction(size_t numerator, size_t denominator) {
  return denominator == 0 ? 0 : static_cast<double>(numerator) / static_cast<double>(denominator);
}

std::string format_kappas(const AnnotatorAgreement& agreement, const char* unit) {
  const auto format_kappa = [](std::optional<double> kappa) { return kappa ? fmt::format("{:.3f}", *kappa) : "n/a"; };
  std::string text = fmt::format("Fleiss' kappa {} on {} {}; Cohen's", format_kappa(agreement.compute_fleiss_kappa()),
                                 agreement.item_count(), unit);
  const auto pairwise_kappas = agreement.compute_cohen_kappas();
  if (pairwise_kappas.empty())
    text += fmt::format(" is computed for at most {} annotators", AnnotatorAgreement::kMaxPairwiseAnnotatorCount);
  for (const char* separator = " "; const auto& [annotator_pair, kappa] : pairwise_kappas) {
    text += fmt::format("{}{} ({} and {})", std::exchange(separator, ", "), format_kappa(kappa),
                        annotator_pair.first + 1, annotator_pair.second + 1);
  }
  return text;
}

std::string format_report_text(const DataReport& report) {
  constexpr size_t kMaxListedLabels = 30;
  constexpr size_t kMaxListedIssues = 5;
  const DatasetStatistics& statistics = report.statistics;
  std::string text = escape_control_characters(statistics.origin().name) + "\n";
  const auto add_line = [&](std::string_view title, const std::string& content) {
    text += fmt::format("  {:<12}{}\n", title, content);
  };
  add_line("Columns", report.columns_description);
  add_line("Posts", std::to_string(statistics.post_count));
  if (report.label_counts.empty()) add_line("Labels", "none; --label-column names a column");
  for (size_t i = 0; i < std::min(report.label_counts.size(), kMaxListedLabels); ++i) {
    const auto& [name, count] = report.label_counts[i];
    add_line(i == 0 ? "Labels" : "",
             fmt::format("{:<8}{:>5.1f}%  {}{}", count, 100 * compute_fraction(count, statistics.post_count),
                         quote(name), std::ranges::contains(report.benign_labels, name) ? ", taken as benign" : ""));
  }
  if (report.label_counts.size() > kMaxListedLabels)
    add_line("", fmt::format("and {} more", report.label_counts.size() - kMaxListedLabels));
  if (!report.benign_evidence.empty()) add_line("", report.benign_evidence);
  if (const LengthSummary length_summary(statistics); length_summary.mean_length) {
    add_line("Length", fmt::format("{} to {} words, median {}, mean {:.1f}; mean {:.1f} characters",
                                   length_summary.min_length, length_summary.max_length, length_summary.median_length,
                                   *length_summary.mean_length, statistics.character_count_mean.compute().value_or(0)));
  }
  const auto mean_rationale_length = statistics.rationale_length_mean.compute();
  add_line("Rationales", mean_rationale_length ? fmt::format("{} posts, marking a mean of {:.1f} words",
                                                             statistics.rationale_post_count, *mean_rationale_length)
                                               : "none");
  if (statistics.word_agreement.item_count() > 0)
    add_line("Agreement", format_kappas(statistics.word_agreement, "words"));
  if (statistics.label_agreement.item_count() > 0)
    add_line("Agreement", format_kappas(statistics.label_agreement, "labels"));
  if (const auto& token_statistics = report.token_statistics) {
    add_line("Tokens",
             fmt::format("{:.2f}% unknown; {} posts ({:.2f}%) have more than {} and are read in windows",
                         100 * compute_fraction(token_statistics->unknown_count, token_statistics->total_count),
                         token_statistics->long_post_count,
                         100 * compute_fraction(token_statistics->long_post_count, statistics.post_count),
                         token_statistics->max_sequence_length));
  }
  const size_t size_before_issues = text.size();
  for (const auto& [key, title, issues] : report.issue_categories) {
    if (issues.count == 0) continue;
    text += fmt::format("\n  {}: {}\n", title, issues.count);
    for (size_t i = 0; i < std::min(issues.count, kMaxListedIssues); ++i)
      text += "    " + escape_control_characters(issues.messages[i]) + "\n";
    if (issues.count > kMaxListedIssues)
      text += fmt::format("    and {} more; --json lists up to {}\n", issues.count - kMaxListedIssues,
                          IssueList::kMaxMessageCount);
  }
  if (text.size() == size_before_issues) add_line("Problems", "none");
  return text;
}

Json make_json_number(std::optional<double> value) {
  return value ? Json(round_for_output(*value)) : Json();
}

Json make_kappas_json(const AnnotatorAgreement& agreement) {
  if (agreement.item_count() == 0) return nullptr;
  Json cohen_kappas = Json::object();
  for (const auto& [annotator_pair, kappa] : agreement.compute_cohen_kappas())
    cohen_kappas[fmt::format("{}-{}", annotator_pair.first + 1, annotator_pair.second + 1)] = make_json_number(kappa);
  return {{"items", agreement.item_count()},
          {"fleiss_kappa", make_json_number(agreement.compute_fleiss_kappa())},
          {"cohen_kappa", cohen_kappas}};
}

Json make_report_json(const DataReport& report) {
  const DatasetStatistics& statistics = report.statistics;
  const LengthSummary length_summary(statistics);
  const auto& token_statistics = report.token_statistics;
  Json json{{"file", statistics.origin().name},
            {"posts", statistics.post_count},
            {"labels", Json::object()},
            {"benign", report.benign_labels.empty() ? Json() : Json(report.benign_labels.front())},
            {"words",
             {{"min", length_summary.min_length},
              {"median", length_summary.median_length},
              {"mean", make_json_number(length_summary.mean_length)},
              {"max", length_summary.max_length}}},
            {"characters", make_json_number(statistics.character_count_mean.compute())},
            {"rationales", statistics.rationale_post_count},
            {"rationale_words", make_json_number(statistics.rationale_length_mean.compute())},
            {"word_agreement", make_kappas_json(statistics.word_agreement)},
            {"label_agreement", make_kappas_json(statistics.label_agreement)},
            {"unknown_token_rate", token_statistics ? make_json_number(compute_fraction(token_statistics->unknown_count,
                                                                                        token_statistics->total_count))
                                                    : Json()},
            {"long_post_rate", token_statistics ? make_json_number(compute_fraction(token_statistics->long_post_count,
                                                                                    statistics.post_count))
                                                : Json()}};
  for (const auto& [name, count] : report.label_counts)
    json["labels"].get_ref<Json::object_t&>().emplace_back(name, count);
  for (const auto& [key, title, issues] : report.issue_categories)
    json["problems"][key] = {{"count", issues.count}, {"cases", issues.messages}};
  return json;
}

}  // namespace

std::string format_data_reports_text(std::span<const DataReport> reports) {
  std::string text;
  for (const DataReport& report : reports) text += (text.empty() ? "" : "\n") + format_report_text(report);
  return text;
}

std::string format_data_reports_json(std::span<const DataReport> reports) {
  Json files = Json::array();
  for (const DataReport& report : reports) files.push_back(make_report_json(report));
  return Json{{"files", files}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace xmutest
