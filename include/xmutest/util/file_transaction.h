#pragma once

#include <vector>

#include "xmutest/util/files.h"

namespace xmutest {

/// Replaces, creates and deletes several files, in any directories, as one atomic change: at every instant, also
/// after SIGKILL, any program that opens the paths finds all the old contents or all the new.
///
/// `commit` first replaces each path by a symbolic link that resolves, through the single link `current`, to the
/// path's old contents. One rename then points `current` at the new contents, and the links are replaced by the files.
/// No directory is moved. If the process is killed, the next transaction with the same anchor removes the links.
///
/// On a file system without links, all old files are deleted before the new ones are renamed in staging order.
class FileTransaction {
 public:
  /// Stores the transaction's state in a hidden directory next to `anchor_path`. Blocks while another process uses the
  /// same `anchor_path`.
  explicit FileTransaction(const fs::path& anchor_path);
  /// Creates a transaction whose anchor is inside `directory`.
  static FileTransaction create_in_directory(const fs::path& directory) {
    return FileTransaction(directory / "output");
  }
  FileTransaction(const FileTransaction&) = delete;
  FileTransaction& operator=(const FileTransaction&) = delete;
  /// Rolls back, unless committed.
  ~FileTransaction();

  /// Returns the staging path for the new contents of `path`. A symbolic link is replaced, not followed. Throws a
  /// UserError if `path` is a directory, a registered input or a read-only file.
  fs::path stage(const fs::path& path);
  /// Like `stage`, for a user-supplied `path`: a symbolic link is followed, and `-`, a pipe or a device is returned
  /// unchanged.
  fs::path stage_named_output(const fs::path& path);
  /// Stages the contents of `source_path` for `path`. `source_path` is not modified.
  void stage_copy(const fs::path& source_path, const fs::path& path);
  /// Deletes `path` unless it is also staged, and the subdirectories of the anchor's directory that this empties. A
  /// directory is deleted only if it is empty.
  void stage_removal(const fs::path& path);
  void commit();

 private:
  void append_entry(char entry_type, const fs::path& path) const;
  void create_directory(const fs::path& directory) const;
  [[nodiscard]] bool create_links() const;

  fs::path state_directory_;
  fs::path lock_path_;
  FileLock lock_;
  std::vector<fs::path> target_paths_;
};

/// Creates `destination_path` as a hard link to `source_path` or, where that fails, as a copy with the same
/// modification time.
void link_or_copy_file(const fs::path& source_path, const fs::path& destination_path);

}  // namespace xmutest
