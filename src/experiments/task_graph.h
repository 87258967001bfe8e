#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "xmutest/util/files.h"
#include "xmutest/util/json.h"

namespace xmutest {

/// One command of a suite, which produces one file or one model.
struct Step {
  /// The path of its output, relative to the suite's directory.
  std::string name;
  std::string subcommand;
  /// The subcommand's options, excluding the output path.
  Json settings;
  /// Steps that must be finished first.
  std::vector<const Step*> dependencies;
  /// Why it cannot run, or why it failed. Empty if neither.
  std::string error_message;
  /// The id of the build that produced its output. Empty until it is finished.
  std::string build_fingerprint;

  [[nodiscard]] bool is_finished() const { return !build_fingerprint.empty(); }
};

/// Returns the names of the options of `subcommand`.
std::vector<std::string> get_option_names(const std::string& subcommand);

/// Returns the keys of `settings` that name an input file or model of `train` or `consult`.
std::vector<std::string> list_input_keys(const Json& settings);

/// A suite's steps in topological order, and the records of the finished ones.
class TaskGraph {
 public:
  TaskGraph(fs::path directory, bool accepts_any_build);

  /// Validates the options of `step` and determines whether it is finished. `source_name` identifies it in errors. If a
  /// step of that name exists, returns that one.
  Step& add(Step step, const std::string& source_name);
  /// Runs `step` and writes its record. An exception is caught and stored as its error.
  void run(Step& step) const;

  [[nodiscard]] std::deque<Step>& get_steps() { return steps_; }
  [[nodiscard]] fs::path get_output_path(const Step& step) const { return directory_ / step.name; }
  /// Formats `step` as a shell command, with URL queries redacted.
  [[nodiscard]] std::string format_command(const Step& step) const;
  [[nodiscard]] const std::string& build_fingerprint() const { return build_fingerprint_; }

 private:
  [[nodiscard]] fs::path get_record_path(const Step& step) const;
  [[nodiscard]] Json get_settings_with_output(const Step& step) const;

  fs::path directory_;
  bool accepts_any_build_;
  std::string build_fingerprint_;
  std::deque<Step> steps_;
};

}  // namespace xmutest
