#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/report/report.h"

namespace xmutest {

/// Writes a self-contained HTML file. Posts are streamed into it as JSON, and its script renders them only as text.
class HtmlReportWriter {
 public:
  struct Prediction {
    /// Its `records` member is unused.
    const ExplainerColumn& explainer_column;
    const Explanation& record;
  };

  explicit HtmlReportWriter(const fs::path& path);

  void add_post(const Post& post, std::span<const Prediction> predictions);
  /// Adds the report's title, tables and plots.
  void finish(const Report& report);

 private:
  void write_data(const Json& value);
  size_t get_column_index(const std::string& name);

  OutputFile file_;
  std::vector<std::string> column_names_;
};

}  // namespace xmutest
