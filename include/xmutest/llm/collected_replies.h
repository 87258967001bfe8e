#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "xmutest/llm/reply.h"

namespace xmutest {

/// Replies that were collected elsewhere: a table with a reply for each id or, lacking ids, for each text.
class CollectedReplies {
 public:
  CollectedReplies(const fs::path& path, const std::string& encoding);

  /// Returns `Status::failed` if `post` has no row. Throws if the row has another text or model, or if two posts have
  /// its id.
  Reply consume_reply(const Post& post);
  /// Logs a warning with the number of rows that matched no post.
  void log_unmatched_replies() const;

 private:
  struct Entry {
    size_t line = 0;
    std::string text;
    Reply reply;
    bool is_consumed = false;
  };

  Origin origin_;
  bool is_keyed_by_id_ = false;
  /// The model that the replies taken so far report, if any.
  std::string model_name_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace xmutest
