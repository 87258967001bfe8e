#include "formatted_table.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace xmutest {
namespace {

using Rank = MetricInfo::Rank;
using Kind = ScoreRow::Kind;

/// Formats `value` as ".123" or "-.012", or as "4.5" for a rationale length.
std::string format_metric_value(double value, const MetricInfo& metric_info) {
  if (metric_info.metric == Metric::rationale_words) return fmt::format("{:.1f}", value);
  std::string text = fmt::format("{:.3f}", std::abs(value));
  const bool is_negative = value < 0 && text != "0.000";
  return (is_negative ? "-" : "") + text.substr(text.starts_with('0') ? 1 : 0);
}

bool is_best(const ScoreTable& table, const ScoreRow& row, const MetricInfo& metric_info) {
  if (metric_info.direction == 0 || row.kind != Kind::measured || table.kind == ScoreTable::Kind::slices) return false;
  const auto get_signed_value = [&](const ScoreRow& candidate) {
    const auto& estimate = candidate.scores.metrics[metric_info.metric];
    return estimate && candidate.kind == Kind::measured ? std::optional(metric_info.direction * estimate->value)
                                                        : std::nullopt;
  };
  const auto is_worse = [&](const ScoreRow& other_row) {
    return get_signed_value(other_row) && get_signed_value(other_row) < get_signed_value(row);
  };
  return get_signed_value(std::ranges::max(table.rows, {}, get_signed_value)) == get_signed_value(row) &&
         std::ranges::any_of(table.rows, is_worse);
}

FormattedTable::Cell make_value_cell(const ScoreTable& table, const ScoreRow& row, const MetricInfo& metric_info) {
  const auto& estimate = row.scores.metrics[metric_info.metric];
  if (!estimate) return {};
  const auto& [value, interval, deviation, difference] = *estimate;
  return {.value = format_metric_value(value, metric_info) +
                   (deviation ? " ± " + format_metric_value(*deviation, metric_info) : ""),
          .detail = interval ? fmt::format("{}, {}", format_metric_value(interval->low, metric_info),
                                           format_metric_value(interval->high, metric_info))
                             : "",
          .is_highlighted = is_best(table, row, metric_info)};
}

FormattedTable::Cell make_difference_cell(const ScoreTable& /*table*/, const ScoreRow& row,
                                          const MetricInfo& metric_info) {
  const auto& estimate = row.scores.metrics[metric_info.metric];
  if (!estimate || !estimate->difference) return {};
  const auto& [value, interval, p_value] = *estimate->difference;
  const std::string text = format_metric_value(value, metric_info);
  return {.value = (text.starts_with('-') ? "" : "+") + text,
          .detail = "p " + format_metric_value(p_value, {}),
          .is_highlighted = p_value < 0.05};
}

/// Formats the metrics of `ranks`. Omits empty columns and, if `is_secondary`, empty rows.
FormattedTable make_formatted_table(const ScoreTable& table, const std::vector<Rank>& ranks,
                                    decltype(&make_value_cell) make_cell, bool is_secondary) {
  FormattedTable formatted_table{.title = table.title, .headings = {table.row_heading}, .is_secondary = is_secondary};
  for (const ScoreRow& row : table.rows) formatted_table.rows.push_back({.name = row.format_label(), .kind = row.kind});
  const auto is_empty = [](const FormattedTable::Cell& cell) { return cell.value.empty(); };
  const auto add_column = [&](const std::string& heading, const auto& get_cell) {
    std::vector<FormattedTable::Cell> cells(table.rows.size());
    std::ranges::transform(table.rows, cells.begin(), get_cell);
    if (std::ranges::all_of(cells, is_empty)) return;
    formatted_table.headings.push_back(heading);
    for (size_t i = 0; i < cells.size(); ++i) formatted_table.rows[i].cells.push_back(cells[i]);
  };
  if (table.kind == ScoreTable::Kind::slices) {
    add_column("Posts", [](const ScoreRow& row) {
      return FormattedTable::Cell{.value = std::to_string(row.scores.post_count)};
    });
  }
  for (const MetricInfo& metric_info : get_metric_infos()) {
    if (!std::ranges::contains(ranks, metric_info.rank)) continue;
    add_column(metric_info.heading + std::string(metric_info.direction < 0 ? " ↓" : ""),
               [&](const ScoreRow& row) { return make_cell(table, row, metric_info); });
  }
  std::erase_if(formatted_table.rows, [&](const FormattedTable::Row& row) {
    return is_secondary && std::ranges::all_of(row.cells, is_empty);
  });
  return formatted_table;
}

}  // namespace

std::vector<FormattedTable> format_tables(std::span<const ScoreTable> tables) {
  std::vector<FormattedTable> formatted_tables;
  for (const ScoreTable& table : tables) {
    const bool has_baseline_rows = std::ranges::contains(table.rows, Kind::trivial_baseline, &ScoreRow::kind);
    FormattedTable primary_table = make_formatted_table(
        table, {Rank::primary, has_baseline_rows ? Rank::primary : Rank::trivial_baseline}, make_value_cell, false);
    primary_table.notes = table.notes;
    FormattedTable secondary_table = make_formatted_table(
        table, {Rank::secondary, has_baseline_rows ? Rank::trivial_baseline : Rank::secondary}, make_value_cell, true);
    secondary_table.title += ": further figures";
    FormattedTable difference_table = make_formatted_table(table, {Rank::primary}, make_difference_cell, true);
    difference_table.title += ": difference from " + table.reference_row_name;
    difference_table.notes = {"A paired bootstrap test on the same posts, with no correction for the number of tests."};
    for (const FormattedTable* formatted_table : {&primary_table, &secondary_table, &difference_table}) {
      if (!formatted_table->rows.empty()) formatted_tables.push_back(*formatted_table);
    }
  }
  return formatted_tables;
}

std::vector<std::pair<std::string, std::string>> get_provenance_entries(const Report& report) {
  std::vector<std::pair<std::string, std::string>> entries;
  const Json provenance = Json::parse(report.provenance);
  for (const auto& [key, value] : provenance.items()) {
    entries.emplace_back(key, format_scalar(value));
  }
  return entries;
}

}  // namespace xmutest
