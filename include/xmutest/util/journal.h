#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "xmutest/util/files.h"

namespace xmutest {

/// An append-only file of the results of a run's expensive computations. An interrupted run restarts from the beginning
/// and replays the stored results for as long as it makes the same requests in the same order.
///
/// Entry format: XXH3-128 of the fingerprint and the request, the result's length (8 bytes), its XXH3-64 (8 bytes), the
/// result.
class Journal {
 public:
  /// `fingerprint` identifies every input of the results other than the requests. Throws a UserError if another process
  /// has locked `path`. `is_quiet` suppresses the log messages about resuming and recomputing.
  Journal(fs::path path, std::string fingerprint, bool is_quiet = false);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  /// Deletes the file if it is empty or `discard` was called.
  ~Journal();

  std::string get_or_compute(std::string_view request, const std::function<std::string()>& compute_result);
  void discard() { is_discarded_ = true; }

 private:
  fs::path path_;
  std::string fingerprint_;
  FileLock lock_;
  InputFile input_file_;
  bool is_quiet_;
  uint64_t offset_ = 0;
  bool is_discarded_ = false;
};

}  // namespace xmutest
