#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xmutest/commands/explain.h"
#include "xmutest/evaluation/scoring_options.h"
#include "xmutest/report/report.h"

namespace xmutest {

/// K-fold cross-validation or repeated random splits.
struct Resampling {
  std::optional<int> fold_count;
  std::optional<int> resplit_count;
  double test_fraction = 0.2;

  void register_options(Options& options);
  /// Throws a UserError if the options conflict.
  void validate() const;
  /// 0 without resampling.
  [[nodiscard]] size_t get_split_count() const {
    return static_cast<size_t>(fold_count.value_or(resplit_count.value_or(0)));
  }
};

struct SuiteOptions {
  std::string name;
  std::string output_directory;
  std::vector<std::string> variables;
  std::vector<std::string> row_names;
  bool dry_run = false;
  bool accepts_any_build = false;
  Resampling resampling;
  bool use_slurm = false;
  std::vector<std::string> sbatch_options;
  std::string step_name;

  void register_options(Options& options);
  [[nodiscard]] bool writes_report() const { return !dry_run && !use_slurm && step_name.empty(); }
};

struct EvalOptions {
  std::string data_path;
  std::vector<std::string> explanation_paths;
  std::vector<std::string> output_paths;
  std::string eraser_directory;
  bool json = false;
  std::string baseline_path;
  double tolerance = 0;
  SuiteOptions suite;
  ScoringOptions scoring;

  void register_options(Options& options);
};

struct EvalResult {
  Report report;
  /// Set instead of `report`: one line per step that was listed, submitted or run alone.
  std::vector<std::string> step_descriptions;
  /// The explanation files of a suite's first row, one per split.
  std::vector<fs::path> explanation_paths;
  /// One line per failed suite step, and one per metric that is worse than the baseline.
  std::vector<std::string> failures;
  std::vector<std::string> regressions;

  [[nodiscard]] const Scores& get_first_scores() const { return report.tables.front().rows.front().scores; }
};

EvalResult evaluate(const EvalOptions& options);

}  // namespace xmutest
