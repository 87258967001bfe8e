#pragma once

#include <deque>
#include <optional>

#include "xmutest/llm/chat_client.h"
#include "xmutest/llm/collected_replies.h"

namespace xmutest {

/// Annotates posts with an LLM, in order, and collects coverage statistics.
class LlmAnnotator {
 public:
  /// Sends requests to the server, unless `replies_path` names a file of collected replies.
  explicit LlmAnnotator(const ChatOptions& chat, const std::string& replies_path = "",
                        const std::string& encoding = "");

  /// Queues the request for `post` without blocking.
  void submit_post(const Post& post);
  /// Blocks until the record of `post` is ready. `post` must be the oldest submitted post that has not been retrieved.
  Explanation get_result(const Post& post);
  /// Logs usage and coverage. Returns false if server errors left the results incomplete.
  [[nodiscard]] bool log_summary() const;

 private:
  std::string llm_name_;
  /// One of the two is set.
  std::optional<ChatClient> client_;
  std::optional<CollectedReplies> collected_replies_;
  /// The collected replies of the posts that are submitted and not yet retrieved.
  std::deque<Reply> pending_replies_;
  LlmCoverage coverage_;
  size_t phrase_count_ = 0;
  size_t unmatched_count_ = 0;
};

/// The options that affect an LLM's replies and differ from their defaults. The prompt and the extra fields are hashed.
Json get_request_settings(const ChatOptions& chat);

}  // namespace xmutest
