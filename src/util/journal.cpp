#include "xmutest/util/journal.h"

#include <fstream>
#include <system_error>
#include <utility>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

struct EntryHeader {
  Hash128 request_hash;
  uint64_t length;
  uint64_t checksum;
};

FileLock lock_journal(const fs::path& path) {
  if (auto lock = FileLock::try_acquire(path)) return *std::move(lock);
  throw UserError("another run is writing the same results ({} is locked). Wait for it, or choose another name.",
                  path.string());
}

}  // namespace

Journal::Journal(fs::path path, std::string fingerprint, bool is_quiet)
    : path_(std::move(path)),
      fingerprint_(std::move(fingerprint)),
      lock_(lock_journal(path_)),
      input_file_(path_),
      is_quiet_(is_quiet) {}

Journal::~Journal() {
  std::error_code ignored_error;
  if (is_discarded_ || input_file_.size() == 0) fs::remove(path_, ignored_error);
}

std::string Journal::get_or_compute(std::string_view request, const std::function<std::string()>& compute_result) {
  const Hash128 request_hash = compute_hash128(fingerprint_ + std::string(request));
  EntryHeader header{};
  std::string result;
  if (const uint64_t remaining_size = input_file_.size() - offset_; remaining_size >= sizeof header) {
    input_file_.read_at(offset_, std::as_writable_bytes(std::span(&header, 1)));
    if (header.request_hash != request_hash) {
      if (!is_quiet_)
        log_info(
            "The posts, model or options differ from the interrupted run's, so the remaining results are computed "
            "again.");
    } else if (header.length <= remaining_size - sizeof header) {
      result.resize(header.length);
      input_file_.read_at(offset_ + sizeof header, std::as_writable_bytes(std::span(result)));
      if (compute_hash64(result) == header.checksum) {
        if (offset_ == 0 && !is_quiet_) log_info("Resuming an interrupted run.");
        offset_ += sizeof header + result.size();
        return result;
      }
    }
  }
  fs::resize_file(path_, offset_);
  result = compute_result();
  header = {.request_hash = request_hash, .length = result.size(), .checksum = compute_hash64(result)};
  std::ofstream file(path_, std::ios::binary | std::ios::app);
  file << as_string_view(std::span(&header, 1)) << result << std::flush;
  if (!file) throw make_write_error(path_);
  offset_ += sizeof header + result.size();
  return result;
}

}  // namespace xmutest
