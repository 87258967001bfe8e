#pragma once

#include <mutex>

#include "server.h"
#include "support.h"

namespace xmutest {

/// Returns a chat completion body in the format of the OpenAI API.
inline Json make_completion(const Json& content, const Json& finish_reason = "stop") {
  const Json choice{{"message", {{"role", "assistant"}, {"content", content}}}, {"finish_reason", finish_reason}};
  return {{"choices", Json::array({choice})}, {"usage", {{"prompt_tokens", 100}, {"completion_tokens", 7}}}};
}

/// A fixture with a mock chat server. The default handler labels a post harmful if it contains "clown".
class MockChatServerTest : public TempDirectoryTest {
 protected:
  struct ChatRequest {
    LoopbackServer::Request http_request;
    Json body;
    std::string post;
    /// The number of earlier requests for the same post.
    size_t attempt_index = 0;
  };
  using Response = LoopbackServer::Response;

  static Response make_default_response(const ChatRequest& chat_request) {
    const bool is_harmful = chat_request.post.contains("clown");
    return {.body = make_completion(is_harmful ? R"({"label": "harmful", "phrases": ["clown"]})"
                                               : R"({"label": "benign", "phrases": []})")
                        .dump()};
  }
  static Response make_error_response(int status, const Json& detail) {
    return {.status = status, .body = Json{{"error", detail}}.dump()};
  }

  void set_handler(std::function<Response(const ChatRequest&)> handler) {
    const std::scoped_lock lock(mutex_);
    handler_ = std::move(handler);
    requests_.clear();
  }
  std::vector<ChatRequest> get_requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }
  [[nodiscard]] const std::string& url() const { return server_.url(); }
  [[nodiscard]] std::string make_consult_command(const std::string& flags = "") const {
    return fmt::format("consult posts.txt --url {}/v1 --llm small {}", url(), flags);
  }

 private:
  Response handle_request(const LoopbackServer::Request& http_request) {
    ChatRequest chat_request{.http_request = http_request, .body = Json::parse(http_request.body)};
    chat_request.post =
        Json::parse(chat_request.body.at("messages").back().at("content").get<std::string>()).at("post");
    std::unique_lock lock(mutex_);
    chat_request.attempt_index =
        static_cast<size_t>(std::ranges::count(requests_, chat_request.post, &ChatRequest::post));
    requests_.push_back(chat_request);
    const auto handler = handler_;
    lock.unlock();
    return handler(chat_request);
  }

  std::mutex mutex_;
  std::vector<ChatRequest> requests_;
  std::function<Response(const ChatRequest&)> handler_ = make_default_response;
  LoopbackServer server_{[this](const LoopbackServer::Request& http_request) { return handle_request(http_request); }};
};

}  // namespace xmutest
