#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <nlohmann/json.hpp>
#include <stop_token>
#include <string>
#include <vector>

#include "request_fields.h"
#include "xmutest/llm/chat_options.h"
#include "xmutest/net/http.h"
#include "xmutest/net/url.h"

namespace xmutest {

/// Validates a server's address, and returns the URL of its chat completions endpoint.
Url parse_completions_url(const std::string& address);

/// A connection to an OpenAI-compatible server, with the request fields that it accepts. Thread-safe.
class ChatServer {
 public:
  /// Validates the URL, the API key and the prompt. Sends no request.
  explicit ChatServer(const ChatOptions& options);

  /// The address, without a query, which could hold a secret.
  [[nodiscard]] std::string get_endpoint_url() const { return url_.get_origin() + url_.path; }
  /// A hash of everything that a complete reply depends on, except the post.
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }
  /// The number of requests sent.
  [[nodiscard]] size_t request_count() const { return request_count_; }
  [[nodiscard]] Json make_request(const std::string& post_text) const;

  /// Requests a completion for `post_text`, with rate limiting and retries. The response body is valid UTF-8 with the
  /// API key redacted. Throws a NetworkError if no response arrives, and another exception if the error is fatal.
  HttpResponse request_completion(const std::string& post_text, const std::stop_token& stop_token);
  /// Whether the server's `models` endpoint lists exactly one model, and that is not `model_name`. False on any
  /// failure.
  [[nodiscard]] bool lists_other_model(const std::string& model_name) const;

 private:
  [[nodiscard]] std::string append_query(const std::string& url) const;
  void sanitize_body(HttpResponse& response) const;
  HttpResponse send_single_request(const Json& request, const std::stop_token& stop_token);
  void wait_for_rate_limit(const std::stop_token& stop_token);
  void throw_if_fatal(const HttpResponse& response) const;

  ChatOptions options_;
  Url url_;
  std::string api_key_;
  std::string prompt_;
  RequestFields request_fields_;
  std::string fingerprint_;
  /// The parts of the URL's query that may be keys.
  std::vector<std::string> query_secrets_;
  std::atomic<size_t> request_count_ = 0;
  std::atomic<bool> has_connected_ = false;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point next_request_time_;
};

}  // namespace xmutest
