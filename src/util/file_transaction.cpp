#include "xmutest/util/file_transaction.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <ranges>
#include <set>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/interrupt.h"
#include "xmutest/util/log.h"
#include "xmutest/util/protected_files.h"

// The state directory holds:
//   entries        For each file and directory, a type character, its relative path and a null byte.
//   old/I, new/I   Symbolic links to the two versions of target I, which are hidden beside it. A link dangles where
//                  the target does not exist in that version.
//   current        A symbolic link to `old` or `new`.
// Every link is relative, so the output directory can be moved or copied in any state.
namespace xmutest {
namespace {

constexpr char kFileEntry = 'f';
constexpr char kDirectoryEntry = 'd';

/// Resolves every component but the last.
fs::path resolve_parent(const fs::path& path) {
  return fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
}

/// Returns the path of the hidden file, next to `target_path`, that stores `version`. It keeps the extension, and
/// differs between transactions.
fs::path get_version_path(const fs::path& state_directory, const fs::path& target_path, std::string_view version) {
  const auto path_hash =
      static_cast<uint32_t>(compute_hash64(target_path.lexically_relative(state_directory).string()));
  return target_path.parent_path() /
         fmt::format(".xmutest-{}-{:08x}.{}", version, path_hash, target_path.filename().string());
}

/// Returns the contents of the symbolic link that replaces target number `target_index` during a commit.
fs::path get_link_target(const fs::path& state_directory, const fs::path& target_path, size_t target_index) {
  return (state_directory / "current" / std::to_string(target_index)).lexically_relative(target_path.parent_path());
}

bool entry_exists(const fs::path& path) {
  return fs::exists(fs::symlink_status(path));
}

void rename_file(const fs::path& source_path, const fs::path& destination_path) {
  if (std::rename(source_path.c_str(), destination_path.c_str()) != 0) throw make_write_error(destination_path);
}

/// Makes the directory entries of `paths` durable. Errors are ignored, since not every file system supports this.
void sync_parent_directories(const std::vector<fs::path>& paths) {
  for (const fs::path& directory :
       paths | std::views::transform(&fs::path::parent_path) | std::ranges::to<std::set>()) {
    if (const FileHandle handle{std::fopen(directory.c_str(), "re")}) static_cast<void>(fsync(fileno(handle.get())));
  }
}

/// Replaces each symbolic link by the version that it resolves to, then deletes the transaction's temporary files. No
/// step changes the contents visible to readers, so the function can be interrupted and repeated.
void finalize_transaction(const fs::path& state_directory) {
  std::vector<fs::path> target_paths;
  std::set<fs::path> directories;
  std::ifstream entries_file(state_directory / "entries");
  for (std::string entry; std::getline(entries_file, entry, '\0') && !entries_file.eof() && !entry.empty();) {
    const fs::path path = (state_directory / entry.substr(1)).lexically_normal();
    if (entry[0] == kFileEntry) target_paths.push_back(path);
    if (entry[0] == kDirectoryEntry) directories.insert(path);
  }
  entries_file.close();

  std::error_code ignored_error;
  const bool is_committed = fs::read_symlink(state_directory / "current", ignored_error) == "new";
  for (size_t target_index = 0; const fs::path& target_path : target_paths) {
    if (fs::read_symlink(target_path, ignored_error) != get_link_target(state_directory, target_path, target_index++))
      continue;
    const fs::path version = get_version_path(state_directory, target_path, is_committed ? "new" : "old");
    if (entry_exists(version)) {
      rename_file(version, target_path);
    } else {
      fs::remove(target_path);
    }
  }
  sync_parent_directories(target_paths);
  for (const fs::path& target_path : target_paths) {
    for (const char* version : {"old", "new", "link"})
      fs::remove(get_version_path(state_directory, target_path, version), ignored_error);
    fs::remove(make_sidecar_path(get_version_path(state_directory, target_path, "new"), "partial"), ignored_error);
  }
  for (const fs::path& directory : std::views::reverse(directories)) static_cast<void>(rmdir(directory.c_str()));
  fs::remove_all(state_directory);
}

}  // namespace

FileTransaction::FileTransaction(const fs::path& anchor_path)
    : state_directory_(make_sidecar_path(resolve_parent(anchor_path), "commit")),
      lock_path_(make_sidecar_path(resolve_parent(anchor_path), "lock")) {
  make_directories(lock_path_.parent_path());
  lock_ = FileLock::acquire(lock_path_);
  finalize_transaction(state_directory_);
}

FileTransaction::~FileTransaction() {
  try {
    finalize_transaction(state_directory_);
    fs::remove(lock_path_);
  } catch (const std::exception& error) {
    log_warning("{} The output is complete, but depends on the hidden files beside it until the command is repeated.",
                error.what());
  }
}

void FileTransaction::append_entry(char entry_type, const fs::path& path) const {
  if (mkdir(state_directory_.c_str(), 0777) != 0 && errno != EEXIST) throw make_write_error(path);
  std::ofstream entries_file(state_directory_ / "entries", std::ios::app);
  entries_file << entry_type << path.lexically_relative(state_directory_).string() << '\0' << std::flush;
  if (!entries_file) throw make_write_error(path);
}

void FileTransaction::create_directory(const fs::path& directory) const {
  if (fs::is_directory(directory)) return;
  create_directory(directory.parent_path());
  append_entry(kDirectoryEntry, directory);
  make_directories(directory);
}

fs::path FileTransaction::stage(const fs::path& path) {
  const fs::path target_path = resolve_parent(path);
  if (!std::ranges::contains(target_paths_, target_path)) {
    if (fs::is_directory(path))
      throw UserError("{} is a directory, expected a file. Choose another output path.", path.string());
    require_replaceable(path);
    create_directory(target_path.parent_path());
    append_entry(kFileEntry, target_path);
    target_paths_.push_back(target_path);
  }
  return get_version_path(state_directory_, target_path, "new");
}

fs::path FileTransaction::stage_named_output(const fs::path& path) {
  if (path == "-" || fs::is_other(path)) return path;
  return stage(fs::is_symlink(path) && fs::exists(path) ? fs::canonical(path) : path);
}

void FileTransaction::stage_copy(const fs::path& source_path, const fs::path& path) {
  link_or_copy_file(source_path, stage(path));
}

void FileTransaction::stage_removal(const fs::path& path) {
  if (!entry_exists(path)) return;
  const std::string anchor_prefix = state_directory_.parent_path() / "";
  const bool is_directory = fs::is_directory(fs::symlink_status(path));
  for (fs::path directory = is_directory ? resolve_parent(path) : stage(path).parent_path();
       directory.string().starts_with(anchor_prefix) && directory.has_relative_path();
       directory = directory.parent_path()) {
    append_entry(kDirectoryEntry, directory);
  }
}

/// Creates every link of the commit, without changing a target. Returns false if a file system has no links.
bool FileTransaction::create_links() const try {
  for (const char* version : {"old", "new"}) fs::create_directory(state_directory_ / version);
  fs::create_symlink("old", state_directory_ / "current");
  fs::create_symlink("new", state_directory_ / "next");
  for (size_t target_index = 0; const fs::path& target_path : target_paths_) {
    if (entry_exists(target_path))
      fs::create_hard_link(target_path, get_version_path(state_directory_, target_path, "old"));
    for (const char* version : {"old", "new"}) {
      const fs::path directory = state_directory_ / version;
      fs::create_symlink(get_version_path(state_directory_, target_path, version).lexically_relative(directory),
                         directory / std::to_string(target_index));
    }
    fs::create_symlink(get_link_target(state_directory_, target_path, target_index++),
                       get_version_path(state_directory_, target_path, "link"));
  }
  return true;
} catch (const fs::filesystem_error& error) {
  errno = error.code().value();
  if (errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS) return false;
  throw make_write_error(target_paths_.front());
}

void FileTransaction::commit() {
  const DeferredInterrupt deferred_interrupt;
  const auto get_staged_path = [&](const fs::path& target_path) {
    return get_version_path(state_directory_, target_path, "new");
  };
  for (const fs::path& target_path : target_paths_) {
    // Preserve the permissions of the replaced file.
    if (fs::exists(target_path) && fs::exists(get_staged_path(target_path)))
      fs::permissions(get_staged_path(target_path), fs::status(target_path).permissions());
  }
  if (target_paths_.size() > 1 && create_links()) {
    sync_parent_directories(
        {state_directory_, state_directory_ / "current", state_directory_ / "old/0", state_directory_ / "new/0"});
    sync_parent_directories(target_paths_);
    for (const fs::path& target_path : target_paths_)
      rename_file(get_version_path(state_directory_, target_path, "link"), target_path);
    sync_parent_directories(target_paths_);
    rename_file(state_directory_ / "next", state_directory_ / "current");
    sync_parent_directories({state_directory_ / "current"});
  } else {
    for (const fs::path& target_path : std::views::reverse(target_paths_)) {
      if (target_paths_.size() > 1 || !fs::exists(get_staged_path(target_path))) fs::remove(target_path);
    }
    for (const fs::path& target_path : target_paths_) {
      if (fs::exists(get_staged_path(target_path))) rename_file(get_staged_path(target_path), target_path);
    }
  }
  // The output is published, so a failure here must not fail the command. The destructor retries and reports it.
  try {
    finalize_transaction(state_directory_);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void link_or_copy_file(const fs::path& source_path, const fs::path& destination_path) {
  std::error_code error;
  fs::create_hard_link(fs::canonical(source_path), destination_path, error);
  if (!error) return;
  const fs::path temporary_path = make_sidecar_path(destination_path, "partial");
  if (!fs::copy_file(source_path, temporary_path, fs::copy_options::overwrite_existing, error)) {
    errno = error.value();
    throw make_write_error(destination_path);
  }
  fs::last_write_time(temporary_path, fs::last_write_time(source_path));
  rename_file(temporary_path, destination_path);
}

}  // namespace xmutest
