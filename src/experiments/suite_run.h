#pragma once

#include <set>

#include "suite_tables.h"

namespace xmutest {

/// Returns the suite's scoring options. Throws a UserError for a setting that no subcommand has.
ScoringOptions make_scoring_options(const Suite& suite);

/// A run of a suite on one data split, in one output directory.
class SuiteRun {
 public:
  SuiteRun(const SuiteOptions& options, Suite suite, SplitFiles split_files, fs::path output_directory);
  SuiteRun(const SuiteRun&) = delete;
  SuiteRun& operator=(const SuiteRun&) = delete;

  /// Validates the test posts and external files, so that errors are reported before training starts.
  void prepare_data();
  /// Builds the task graph. The data files need not exist yet.
  void plan_steps();

  /// A line for each step.
  [[nodiscard]] std::vector<std::string> list_steps();
  /// Whether a selected row depends on `step`, and `step` is unfinished and not blocked by an error.
  [[nodiscard]] bool is_runnable(const Step& step) const;
  [[nodiscard]] TaskGraph& steps() { return steps_; }
  /// Returns one line per failed step. A failure blocks only the dependent steps.
  std::vector<std::string> run_steps();
  [[nodiscard]] Report make_report();
  /// The explanation file of the first row, for the first seed.
  [[nodiscard]] fs::path get_explanations_path() const { return tables_.at(0).runs.at(0).at(0).explanations_path; }

 private:
  std::vector<TrainingCurve> collect_training_curves();
  std::string format_provenance(const ReferenceDataset& test_dataset);

  const SuiteOptions& options_;
  fs::path output_directory_;
  Suite suite_;
  ScoringOptions scoring_;
  SplitFiles split_files_;
  TaskGraph steps_;
  std::vector<PlannedTable> tables_;
  /// The steps of the selected rows.
  std::set<const Step*> selected_steps_;
};

}  // namespace xmutest
