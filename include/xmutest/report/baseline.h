#pragma once

#include <map>
#include <string>
#include <vector>

#include "xmutest/report/report.h"

namespace xmutest {

/// An earlier `--json` result: one explainer's scores, or a whole report.
class Baseline {
 public:
  explicit Baseline(const fs::path& path);

  /// Returns a message for each baseline metric that is missing from `report`, or worse by more than `tolerance`.
  [[nodiscard]] std::vector<std::string> find_regressions(const Report& report, double tolerance) const;

 private:
  struct Row {
    /// Both are empty for one explainer's scores, which are compared with the report's first row.
    std::string table_title, name;
    std::string protocol;
    std::optional<size_t> post_count;
    std::map<std::string, double> metrics;
  };

  void add_row(const Json& json, Row row);
  void compare_row(const Row& baseline_row, const Scores& current_scores, double tolerance,
                   std::vector<std::string>& regression_messages) const;

  std::string name_;
  std::vector<Row> rows_;
};

}  // namespace xmutest
