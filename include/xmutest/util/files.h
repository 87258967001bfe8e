#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace xmutest {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const;
};
using FileHandle = std::unique_ptr<std::FILE, FileCloser>;

/// A file open for reading. The path `-` is standard input.
class InputFile {
 public:
  explicit InputFile(const fs::path& path);

  /// The file's name in messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The size in bytes; 0 for a pipe.
  [[nodiscard]] uint64_t size() const;
  /// Reads sequentially into `buffer` and returns the byte count, which is below `buffer.size()` only at end of file.
  size_t read(std::span<char> buffer);
  /// Returns up to `byte_count` bytes without consuming them.
  std::string_view peek(size_t byte_count);
  /// Reads to end of file, or until at least `max_size` bytes have been read.
  std::string read_remaining(size_t max_size = SIZE_MAX);
  [[nodiscard]] int get_descriptor() const;
  /// Fills `buffer` from byte `offset`. Throws a UserError if the file is too short. Thread-safe.
  void read_at(uint64_t offset, std::span<std::byte> buffer) const;

 private:
  std::string name_;
  FileHandle file_;
  std::string peeked_bytes_;
};

/// An exclusive `flock` on a file or directory, released by the destructor.
class FileLock {
 public:
  /// Blocks until the lock is acquired. Creates `path` if it does not exist.
  static FileLock acquire(const fs::path& path);
  /// Returns nullopt if another process holds the lock.
  static std::optional<FileLock> try_acquire(const fs::path& path);

 private:
  static std::optional<FileLock> lock_file(const fs::path& path, int lock_operation);

  FileHandle file_;
};

/// Writes a temporary file that `commit` atomically renames to `path`. Pipes and devices are written directly, and the
/// path `-` is standard output.
class OutputFile {
 public:
  explicit OutputFile(const fs::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Overwrites previously written bytes at `offset`. Requires a regular file.
  void write_at(uint64_t offset, std::string_view bytes);
  void flush();
  void commit();

 private:
  void check_write_result(bool succeeded) const;

  fs::path path_;
  fs::path temporary_path_;
  std::optional<FileLock> lock_;
  FileHandle file_;
};

/// Returns `DIRECTORY/.NAME.xmutest-SUFFIX` for the `path` `DIRECTORY/NAME`.
fs::path make_sidecar_path(const fs::path& path, std::string_view suffix);
/// Returns the exception for a failed write to `path`, described by `errno`.
std::runtime_error make_write_error(const fs::path& path);

template <class T, size_t Size>
std::string_view as_string_view(std::span<T, Size> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);
/// Creates the directory `path` and its parents. Throws a UserError on failure.
void make_directories(const fs::path& path);
/// Creates the directory `path` if necessary and locks it. Throws a UserError if another process holds the lock.
FileLock lock_directory(const fs::path& path);
/// Like `lock_directory`, for a directory in which `subcommand` overwrites its earlier output. Throws a UserError if
/// the directory is not empty and lacks that subcommand's marker file.
FileLock lock_owned_directory(const fs::path& path, const std::string& subcommand);
/// Returns a SHA-256 digest of those `file_names` that exist in `directory`. A file over 1 MB is represented by its
/// size and modification time instead of its contents.
std::string hash_directory(const fs::path& directory, std::span<const char* const> file_names);
/// Whether `a` and `b` exist and are the same file or directory.
bool is_same_file(const fs::path& a, const fs::path& b);

}  // namespace xmutest
