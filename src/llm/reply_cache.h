#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/llm/reply.h"
#include "xmutest/util/files.h"

namespace xmutest {

/// An append-only JSON Lines file of a server's raw responses for one prompt. Several processes can share the file, and
/// a partially written line is skipped. Each response names its own model.
class ReplyCache {
 public:
  /// A cached reply that was truncated at a limit below `max_tokens` is ignored.
  ReplyCache(fs::path path, int max_tokens);

  [[nodiscard]] const fs::path& path() const { return path_; }
  /// Returns the first reply for `key` that reports `model_name` or no model, or null. Searches only the entries loaded
  /// by the constructor.
  [[nodiscard]] const Reply* find_reply(const std::string& key, const std::string& model_name) const;
  /// The model that the last response in the file reports, or an empty string.
  [[nodiscard]] const std::string& get_latest_model() const { return latest_model_name_; }
  /// Creates the file with owner-only permissions.
  void open();
  /// Thread-safe. Requires `open`.
  void add_response(const std::string& key, long http_status, const std::string& body);

 private:
  fs::path path_;
  int max_tokens_;
  std::unordered_map<std::string, std::vector<Reply>> replies_;
  std::string latest_model_name_;
  std::mutex mutex_;
  FileHandle file_;
};

}  // namespace xmutest
