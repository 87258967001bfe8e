// Preloaded into the program, this numbers the calls that change the file system, from 1, and injects a fault.
//   FAULT_MODE=kill FAULT_INDEX=N   Raises SIGKILL before call N.
//   FAULT_MODE=full FAULT_INDEX=N   Call N fails with ENOSPC, as does every later one that allocates space.
//   FAULT_MODE=trace                Prints each call's name on standard error, after "file operation: ".
//   FAULT_NO_LINKS=1                Hard and symbolic links fail with EPERM, as on exFAT.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

enum class Operation : char { allocates, creates_link, renames, deletes };

std::string_view get_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// Returns whether the call must fail, and then sets errno.
bool inject_fault(const char* name, Operation operation) {
  static std::atomic<long> call_count = 0;
  const long index = ++call_count;
  const long fault_index = std::strtol(std::getenv("FAULT_INDEX") ? std::getenv("FAULT_INDEX") : "0", nullptr, 10);
  const std::string_view mode = get_variable("FAULT_MODE");
  if (mode == "trace") dprintf(STDERR_FILENO, "file operation: %s\n", name);
  if (mode == "kill" && index == fault_index) static_cast<void>(std::raise(SIGKILL));
  if (operation == Operation::creates_link && get_variable("FAULT_NO_LINKS") == "1") {
    errno = EPERM;
    return true;
  }
  if (mode != "full" || index < fault_index || operation == Operation::deletes) return false;
  if (operation == Operation::renames && index > fault_index) return false;
  errno = ENOSPC;
  return true;
}

template <class Result, class... Arguments>
Result call_original(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

template <class... Arguments>
int intercept_call(const char* name, Operation operation, Arguments... arguments) {
  return inject_fault(name, operation) ? -1 : call_original<int>(name, arguments...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" {

int fflush(std::FILE* file) {
  if (!file || fileno(file) <= STDERR_FILENO) return call_original<int>("fflush", file);
  return intercept_call("fflush", Operation::allocates, file);
}

// Not forwarded to libc: it is slow, and its effect is observable only after a power failure.
int fsync(int /*descriptor*/) {
  return inject_fault("fsync", Operation::allocates) ? -1 : 0;
}

int mkdir(const char* path, mode_t mode) noexcept {
  if (access(path, F_OK) == 0) return call_original<int>("mkdir", path, mode);
  return intercept_call("mkdir", Operation::allocates, path, mode);
}

int link(const char* source, const char* destination) noexcept {
  return intercept_call("link", Operation::creates_link, source, destination);
}

int symlink(const char* source, const char* destination) noexcept {
  return intercept_call("symlink", Operation::creates_link, source, destination);
}

int rename(const char* source, const char* destination) noexcept {
  return intercept_call("rename", Operation::renames, source, destination);
}

int remove(const char* path) noexcept {
  if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0) return call_original<int>("remove", path);
  return intercept_call("remove", Operation::deletes, path);
}

int unlinkat(int directory, const char* path, int flags) noexcept {
  return intercept_call("unlinkat", Operation::deletes, directory, path, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
