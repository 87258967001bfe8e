#include "xmutest/report/baseline.h"

#include <nlohmann/json.hpp>

#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

Baseline::Baseline(const fs::path& path) : name_(path.string()) {
  const Json json = read_json_object(path);
  try {
    add_row(json, {});
    for (const Json& table : json.value("tables", Json::array())) {
      for (const Json& row : table.at("rows")) {
        if (row.at("kind") == "measured") add_row(row, {.table_title = table.at("title"), .name = row.at("name")});
      }
    }
  } catch (const Json::exception& error) {
    throw UserError("{} is damaged: {}. Make a baseline with `xmutest eval --json`.", name_, error.what());
  }
  if (rows_.empty()) throw UserError("{} has no figures. Make a baseline with `xmutest eval --json`.", name_);
}

void Baseline::add_row(const Json& json, Row row) {
  for (const MetricInfo& metric_info : get_metric_infos()) {
    const Json value = json.value(metric_info.key, Json());
    if (value.is_null()) continue;
    if (!value.is_number()) throw UserError("{}: {} is {}, not a number.", name_, metric_info.key, quote(value.dump()));
    row.metrics[metric_info.key] = value;
  }
  if (json.value("protocol", Json()).is_string()) row.protocol = json["protocol"];
  if (json.value("posts", Json()).is_number_unsigned()) row.post_count = json["posts"].get<size_t>();
  if (!row.metrics.empty()) rows_.push_back(std::move(row));
}

void Baseline::compare_row(const Row& baseline_row, const Scores& current_scores, double tolerance,
                           std::vector<std::string>& regression_messages) const {
  if (!baseline_row.protocol.empty() && baseline_row.protocol != current_scores.protocol) {
    throw UserError("{} was scored under the protocol {}, and this run under '{}'. Their metrics cannot be compared.",
                    name_, quote(baseline_row.protocol), current_scores.protocol);
  }
  if (baseline_row.post_count && baseline_row.post_count != current_scores.post_count)
    log_warning("{} has {} posts, but this run has {}.", name_, *baseline_row.post_count, current_scores.post_count);
  const std::string prefix = baseline_row.name.empty()
                                 ? ""
                                 : fmt::format("{}, {}: ", quote(baseline_row.table_title), quote(baseline_row.name));
  for (const MetricInfo& metric_info : get_metric_infos()) {
    const auto baseline_value = baseline_row.metrics.find(metric_info.key);
    if (baseline_value == baseline_row.metrics.end()) continue;
    const auto& estimate = current_scores.metrics[metric_info.metric];
    if (!estimate) {
      regression_messages.push_back(
          fmt::format("{}{} is missing; it was {:.6f} in {}.", prefix, metric_info.key, baseline_value->second, name_));
    } else if (metric_info.direction * (baseline_value->second - round_for_output(estimate->value)) >
               tolerance + 1e-12) {
      regression_messages.push_back(fmt::format("{}{} got worse: {:.6f}, against {:.6f} in {}.", prefix,
                                                metric_info.key, estimate->value, baseline_value->second, name_));
    }
  }
}

std::vector<std::string> Baseline::find_regressions(const Report& report, double tolerance) const {
  std::vector<std::string> regression_messages;
  for (const Row& baseline_row : rows_) {
    std::vector<const ScoreRow*> matching_rows;
    for (const ScoreTable& table : report.tables) {
      for (const ScoreRow& row : table.rows) {
        const bool is_match =
            baseline_row.name.empty() || (table.title == baseline_row.table_title && row.name == baseline_row.name);
        if (is_match && row.kind == ScoreRow::Kind::measured) matching_rows.push_back(&row);
      }
    }
    if (matching_rows.empty()) {
      regression_messages.push_back(fmt::format("{}: the row {} of {} is missing.", quote(baseline_row.table_title),
                                                quote(baseline_row.name), name_));
    } else {
      compare_row(baseline_row, matching_rows.front()->scores, tolerance, regression_messages);
    }
  }
  return regression_messages;
}

}  // namespace xmutest
