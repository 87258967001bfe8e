#pragma once

#include "suite_file.h"
#include "task_graph.h"

namespace xmutest {

/// The error of an LLM step that has no URL.
inline constexpr const char* kNoServer = "no server";

std::string make_model_step_name(const std::string& model_name, int seed);

/// The files of a suite's data.
struct SplitFiles {
  /// `val` is empty if there is no such file. `harmful` holds the test posts that are labelled harmful.
  std::string train, val, test, harmful;
};

/// The model, outputs and steps of one row with one seed.
struct RowRun {
  /// A directory or a hub name. Empty for a row without a model.
  std::string model_directory;
  std::string label_names;
  /// Null if the model was trained elsewhere.
  const Step* training_step = nullptr;
  /// Empty if the model only predicts.
  std::string explanations_path;
  /// The final steps, which depend on all the others.
  std::vector<const Step*> steps;
};

/// Converts a suite's rows to steps. Rows share identical steps.
class Planner {
 public:
  Planner(const Suite& suite, const SplitFiles& split_files, TaskGraph& steps)
      : suite_(suite), split_files_(split_files), steps_(steps) {}

  /// Returns one run per seed, or a single run for a row without a model.
  std::vector<RowRun> plan_row(const Suite::Row& row);

 private:
  /// Returns the suite's settings that `option_names` lists, updated with `overrides`.
  [[nodiscard]] Json select_settings(const std::vector<std::string>& option_names, const Json& overrides) const;
  RowRun add_train_step(const std::string& name, int seed);
  const Step& add_explain_step(const std::string& model_name, int seed, const std::string& posts_path,
                               const Json& overrides, const std::string& source_name);
  const Step& add_consult_step(const std::string& llm_name);

  const Suite& suite_;
  const SplitFiles& split_files_;
  TaskGraph& steps_;
};

}  // namespace xmutest
