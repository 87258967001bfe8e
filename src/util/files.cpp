#include "xmutest/util/files.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/protected_files.h"

namespace xmutest {
namespace {

std::string format_errno() {
  return std::generic_category().message(errno);
}

}  // namespace

void FileCloser::operator()(std::FILE* file) const {
  if (file != stdin && file != stdout) static_cast<void>(std::fclose(file));
}

InputFile::InputFile(const fs::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      file_(path == "-" ? stdin : std::fopen(path.c_str(), "rbe")) {
  if (!file_) throw UserError("cannot read {}: {}. Check the path.", name_, format_errno());
  if (path != "-" && fs::is_directory(path))
    throw UserError("{} is a directory, expected a file. Specify a file in it.", name_);
}

uint64_t InputFile::size() const {
  struct stat file_stat{};
  return fstat(fileno(file_.get()), &file_stat) == 0 ? static_cast<uint64_t>(file_stat.st_size) : 0;
}

int InputFile::get_descriptor() const {
  return fileno(file_.get());
}

std::string_view InputFile::peek(size_t byte_count) {
  std::string prefix(byte_count, '\0');
  prefix.resize(read(prefix));
  return peeked_bytes_ = prefix + peeked_bytes_;
}

std::string InputFile::read_remaining(size_t max_size) {
  std::string bytes;
  bytes.reserve(std::min(size(), max_size));
  std::array<char, 65536> buffer{};
  for (size_t byte_count = 0; bytes.size() < max_size && (byte_count = read(buffer)) > 0;)
    bytes.append(buffer.data(), byte_count);
  return bytes;
}

size_t InputFile::read(std::span<char> buffer) {
  size_t byte_count = peeked_bytes_.copy(buffer.data(), buffer.size());
  peeked_bytes_.erase(0, byte_count);
  byte_count += std::fread(buffer.data() + byte_count, 1, buffer.size() - byte_count, file_.get());
  if (std::ferror(file_.get()) != 0) throw std::system_error(errno, std::generic_category(), name_);
  return byte_count;
}

void InputFile::read_at(uint64_t offset, std::span<std::byte> buffer) const {
  while (!buffer.empty()) {
    const ssize_t byte_count = pread(fileno(file_.get()), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (byte_count < 0) throw std::system_error(errno, std::generic_category(), name_);
    if (byte_count == 0)
      throw UserError("{} is truncated: it ends before byte {}. Download or copy it again.", name_, offset);
    offset += static_cast<uint64_t>(byte_count);
    buffer = buffer.subspan(static_cast<size_t>(byte_count));
  }
}

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  if (path == "-") {
    path_ = "standard output";
    file_.reset(stdout);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    file_.reset(std::fopen(path.c_str(), "wbe"));
  } else {
    require_replaceable(path);
    if (path.has_parent_path()) make_directories(path.parent_path());
    if (fs::exists(path)) path_ = fs::canonical(path);
    // The temporary name is deterministic, so the next run overwrites the file that a killed process left.
    temporary_path_ = make_sidecar_path(path_, "partial");
    lock_ = FileLock::acquire(temporary_path_);
    file_.reset(std::fopen(temporary_path_.c_str(), "wbe"));
    // Preserve the permissions of the replaced file.
    if (file_ && fs::exists(path_)) fs::permissions(temporary_path_, fs::status(path_).permissions());
  }
  if (!file_) throw UserError("cannot write {}: {}. Choose another path.", path.string(), format_errno());
}

OutputFile::~OutputFile() {
  std::error_code ignored_error;
  if (!temporary_path_.empty()) fs::remove(temporary_path_, ignored_error);
}

void OutputFile::check_write_result(bool succeeded) const {
  if (!succeeded) throw make_write_error(path_);
}

void OutputFile::write(std::string_view bytes) {
  check_write_result(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void OutputFile::write_at(uint64_t offset, std::string_view bytes) {
  flush();
  check_write_result(pwrite(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
                     std::ssize(bytes));
}

void OutputFile::flush() {
  check_write_result(std::fflush(file_.get()) == 0);
}

void OutputFile::commit() {
  flush();
  if (temporary_path_.empty()) return;
  check_write_result(fsync(fileno(file_.get())) == 0);
  check_write_result(std::rename(temporary_path_.c_str(), path_.c_str()) == 0);
  temporary_path_.clear();
}

std::optional<FileLock> FileLock::lock_file(const fs::path& path, int lock_operation) {
  while (true) {
    FileLock lock;
    lock.file_.reset(std::fopen(path.c_str(), fs::is_directory(path) ? "re" : "ae"));
    if (!lock.file_) throw UserError("cannot write {}: {}. Choose another path.", path.string(), format_errno());
    // Some network file systems do not support locks; continue unlocked there.
    if (flock(fileno(lock.file_.get()), lock_operation) != 0 && errno == EWOULDBLOCK) return std::nullopt;
    // The previous lock holder may have renamed or deleted the file.
    struct stat descriptor_status{};
    struct stat path_status{};
    fstat(fileno(lock.file_.get()), &descriptor_status);
    if (stat(path.c_str(), &path_status) == 0 && path_status.st_ino == descriptor_status.st_ino) return lock;
  }
}

FileLock FileLock::acquire(const fs::path& path) {
  return lock_file(path, LOCK_EX).value_or(FileLock());
}

std::optional<FileLock> FileLock::try_acquire(const fs::path& path) {
  return lock_file(path, LOCK_EX | LOCK_NB);
}

fs::path make_sidecar_path(const fs::path& path, std::string_view suffix) {
  return path.parent_path() / fmt::format(".{}.xmutest-{}", path.filename().string(), suffix);
}

std::runtime_error make_write_error(const fs::path& path) {
  const bool is_out_of_space = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  return std::runtime_error(fmt::format(
      "cannot write {}: {}.{}", path.string(), format_errno(),
      is_out_of_space ? " Free some disk space, then rerun the command: previously saved output is intact." : ""));
}

std::string read_file(const fs::path& path) {
  return InputFile(path).read_remaining();
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw UserError("cannot create the directory {}: {}. Choose another path.", path.string(), error.message());
}

FileLock lock_directory(const fs::path& path) {
  make_directories(path);
  if (auto lock = FileLock::try_acquire(path)) return *std::move(lock);
  throw UserError("another run is writing to {}. Wait for it, or choose another --out.", path.string());
}

FileLock lock_owned_directory(const fs::path& path, const std::string& subcommand) {
  FileLock lock = lock_directory(path);
  const fs::path marker_path = path / (".xmutest-" + subcommand);
  if (!fs::is_empty(path) && !fs::exists(marker_path)) {
    throw UserError("{} contains files that the {} did not write. Choose a new or empty directory with --out.",
                    path.string(), subcommand);
  }
  // Not written through OutputFile: a temporary file left by SIGKILL would make the directory non-empty without a
  // marker.
  if (!std::ofstream(marker_path, std::ios::app)) throw make_write_error(marker_path);
  return lock;
}

std::string hash_directory(const fs::path& directory, std::span<const char* const> file_names) {
  constexpr uint64_t kMaxHashedFileSize = 1'000'000;
  Sha256 hash;
  for (const char* name : file_names) {
    const fs::path path = directory / name;
    if (!fs::is_regular_file(path)) continue;
    const uint64_t size = fs::file_size(path);
    hash.update(fmt::format("{} {} ", name, size));
    hash.update(size <= kMaxHashedFileSize ? read_file(path)
                                           : std::to_string(fs::last_write_time(path).time_since_epoch().count()));
  }
  return hash.finalize_hex();
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored_error;
  return fs::equivalent(a, b, ignored_error);
}

}  // namespace xmutest
