#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "xmutest/util/file_transaction.h"

namespace xmutest {

/// The subdirectory of an output directory in which a long-running command writes until it commits its output.
inline constexpr std::string_view kStagingDirectory = ".xmutest-partial";

/// Returns `text` with each path inside a staging directory replaced by its final path.
std::string to_final_paths(std::string text);

/// Returns the relative paths of the regular files under `directory`, sorted.
std::vector<std::string> list_files(const fs::path& directory);

/// A directory that a command shares with the user's files. A hidden record lists the checksum of each file that the
/// command wrote there. It owns, and so may replace or delete, only the files that still match.
class OutputDirectory {
 public:
  /// `command_name` names the record. Release 0.4.0 wrote none: `find_unrecorded_files` then returns the owned names.
  OutputDirectory(fs::path directory, std::string_view command_name,
                  const std::function<std::vector<std::string>()>& find_unrecorded_files);

  [[nodiscard]] bool owns_file(const std::string& file_name) const { return checksums_.contains(file_name); }
  /// Throws a UserError if `file_name` exists and is not owned, is an input or is read-only.
  void check_replaceable(const std::string& file_name) const;
  /// Returns the staging path for the new contents of `file_name`.
  fs::path stage(FileTransaction& transaction, const std::string& file_name);
  /// Stages the removal of every owned file that was not staged.
  void stage_stale_removals(FileTransaction& transaction);
  /// Stages the record. Every staged file must have been written.
  void stage_manifest(FileTransaction& transaction);

 private:
  fs::path directory_;
  fs::path manifest_path_;
  /// Checksums of the owned files, by file name.
  std::map<std::string, std::string> checksums_;
  std::map<std::string, fs::path> staged_paths_;
};

/// Throws a UserError saying that the output `path` is an existing file that the command does not own.
[[noreturn]] void throw_unowned_file(const fs::path& path);

}  // namespace xmutest
