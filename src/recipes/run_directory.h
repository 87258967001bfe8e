#pragma once

#include <string>
#include <vector>

#include "xmutest/util/files.h"
#include "xmutest/util/json.h"

namespace xmutest {

/// The key of a run's identity that holds the name of its benign class.
inline constexpr const char* kBenignClassKey = "the benign class";

/// The journal of the explanations that are the targets of stage 2.
inline constexpr const char* kTargetsFile = "targets.journal";

/// The output directory of a `train` run. Each stage works in a hidden directory inside it, which outlives a run that
/// stops early, so that the same command can resume. The models of all stages are published together at the end.
class RunDirectory {
 public:
  /// `stage` is the only stage to run, or 0 for both, in which case the stage 1 model goes in `stage1_subdirectory`.
  /// `initial_model_directory` is the model that training starts from, and is never deleted. Throws if the directory is
  /// locked, contains a model and `overwrite` is false, or contains a user's file that has the name of a model file.
  RunDirectory(const fs::path& path, int stage, const char* stage1_subdirectory, fs::path initial_model_directory,
               bool overwrite);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  /// `identity` is a JSON object of everything that determines the weights. A partial run with another identity is
  /// never resumed, and is deleted only with `overwrite`.
  void begin_run(const Json& identity) const;

  [[nodiscard]] fs::path get_staging_directory(int stage) const;
  /// Returns the directory in which the model of `stage` is published.
  [[nodiscard]] fs::path get_output_directory(int stage) const;
  [[nodiscard]] bool is_trained(int stage) const;
  void mark_trained(int stage) const;
  /// Atomically replaces the earlier model by those of the trained stages, then deletes the hidden directory.
  void publish() const;

 private:
  [[nodiscard]] bool has_partial_run() const;
  [[nodiscard]] std::vector<int> list_stages() const;
  /// The files of a trained stage's model, with its configuration last. Empty for any other stage.
  [[nodiscard]] std::vector<std::string> list_trained_files(int stage) const;
  /// The files of the earlier model that this run replaces or deletes.
  [[nodiscard]] std::vector<fs::path> list_replaced_files() const;
  void check_destination(int stage) const;
  void restore_published_files(int stage) const;
  void remove_work_directory() const;

  fs::path path_;
  fs::path stage1_directory_;
  fs::path work_directory_;
  fs::path initial_model_directory_;
  int stage_;
  bool overwrite_;
  std::vector<FileLock> locks_;
};

}  // namespace xmutest
