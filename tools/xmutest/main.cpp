#include <malloc.h>

#include <csignal>
#include <exception>

#include "command_line.h"
#include "subcommands.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Tensors of several MB are allocated and freed repeatedly. Returning each to the kernel costs a page fault per 4 kB.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_ARENA_MAX, 1);
#endif
  // Exceeding RLIMIT_FSIZE should fail the write with an error, as a full disk does, and not kill the process.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return xmutest::run_command({argv + 1, argv + argc});
  } catch (const xmutest::UserError& error) {
    xmutest::log_line(xmutest::LogLevel::error, error.what());
    return xmutest::kExitUsageError;
  } catch (const std::bad_alloc&) {
    xmutest::log_line(xmutest::LogLevel::error,
                      "out of memory. Raise the memory limit or, for a large workbook or JSON file, save it as CSV.");
    return xmutest::kExitFailure;
  } catch (const std::exception& error) {
    xmutest::log_line(xmutest::LogLevel::error, error.what());
    return xmutest::kExitFailure;
  }
}
