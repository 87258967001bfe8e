#pragma once

#include <memory>
#include <string>

#include "xmutest/llm/chat_options.h"
#include "xmutest/llm/reply.h"

namespace xmutest {

/// Gets a reply for each distinct post from the cache, or else from the server with concurrent requests. All replies
/// come from one model, as the server reports it.
class ChatClient {
 public:
  /// Sends nothing and writes nothing.
  explicit ChatClient(const ChatOptions& options);
  ChatClient(const ChatClient&) = delete;
  ChatClient& operator=(const ChatClient&) = delete;
  /// Cancels the requests in progress.
  ~ChatClient();

  /// Queues a request unless the reply is cached, and does not wait for it.
  void prefetch_reply(const Post& post);
  /// Waits for the reply. Throws if the run cannot continue, as with a wrong key or a change of model.
  Reply get_reply(const Post& post);
  /// Logs the number of requests, tokens and cache hits.
  void log_usage() const;
  /// The cause and the remedy if the server left the results incomplete, else an empty string.
  [[nodiscard]] std::string describe_failure() const;

  /// For a dry run: records `post` as seen, and returns whether it is neither a duplicate nor cached.
  bool needs_request(const Post& post);
  /// Formats the HTTP request for `post` for display.
  [[nodiscard]] std::string format_request(const Post& post) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A hash of the normalized address. It ignores the query, which can hold a key.
std::string hash_server_address(const std::string& address);

}  // namespace xmutest
