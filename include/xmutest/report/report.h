#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "xmutest/data/explanation.h"
#include "xmutest/data/labels.h"
#include "xmutest/inference/manifest.h"
#include "xmutest/report/scores.h"
#include "xmutest/util/files.h"

namespace xmutest {

struct ScoreRow {
  enum class Kind : uint8_t { measured, trivial_baseline, published, not_run };

  std::string name;
  Kind kind = Kind::measured;
  /// Shown in parentheses after `name`.
  std::string annotation;
  Scores scores;
  /// In a sweep, the value of the swept option.
  double sweep_value = 0;

  [[nodiscard]] std::string format_label() const { return annotation.empty() ? name : name + " (" + annotation + ")"; }
};

/// Rows that were scored under one protocol.
struct ScoreTable {
  enum class Kind : uint8_t { comparison, slices, sweep, ablation };

  std::string title;
  Kind kind = Kind::comparison;
  std::string protocol;
  /// The heading of the row names: the column of `--by`, or the swept option.
  std::string row_heading;
  /// The name of the row that paired differences are relative to.
  std::string reference_row_name;
  std::vector<ScoreRow> rows;
  std::vector<std::string> notes;
};

struct TrainingCurve {
  std::string name;
  std::vector<EpochMetrics> epochs;
};

/// Returns one curve per training stage. Epoch numbers continue from the epoch at which the stage started.
std::vector<TrainingCurve> make_training_curves(const Manifest& manifest);

/// One explainer's records, for the HTML report.
struct ExplainerColumn {
  std::string name;
  LabelSet label_set;
  /// One for each of the report's posts.
  std::vector<Explanation> records;
  /// Whether its predictions are scored only as harmful or benign.
  bool is_binary = false;
};

/// The results of one `eval` run, independent of the output format.
struct Report {
  std::string title;
  std::vector<ScoreTable> tables;
  std::vector<TrainingCurve> curves;
  std::vector<Post> posts;
  std::vector<ExplainerColumn> explainer_columns;
  /// A JSON object with the version, the data hashes, the seeds and the options.
  std::string provenance = "{}";

  /// Formats the tables from `first_table_index` on for a terminal. Without `include_secondary`, only the primary
  /// metrics.
  [[nodiscard]] std::string to_text(bool include_secondary, size_t first_table_index = 0) const;
  [[nodiscard]] Json to_json() const;
  /// The extension of `path` selects the format.
  void write(const fs::path& path) const;
  /// Throws a UserError if `write` does not support the extension of `path`.
  static void check_extension(const fs::path& path);
};

}  // namespace xmutest
