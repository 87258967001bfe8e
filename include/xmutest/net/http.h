#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>

namespace xmutest {

/// No response was received: the connection failed or timed out.
class NetworkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// No connection was established: DNS resolution, the TCP connection or TLS verification failed.
class ConnectionError : public NetworkError {
 public:
  using NetworkError::NetworkError;
};

struct HttpRequest {
  std::string url;
  bool head_only = false;
  /// Sent as a bearer token if it is not empty.
  std::string bearer_token;
  /// If not empty, the request is a POST with this JSON body.
  std::string json_body;
  /// Timeout for the entire transfer. If 0, only a stalled connection times out.
  std::chrono::milliseconds timeout{0};
  /// A stop request cancels the transfer within one second.
  std::stop_token stop_token;
  /// If set, receives the body of a 200 response instead of `HttpResponse::body`.
  std::function<void(std::string_view)> on_body;
};

struct HttpResponse {
  static constexpr size_t kMaxBodyBytes = 1'000'000;

  long status = 0;
  /// Names are in lower case.
  std::map<std::string, std::string> headers;
  /// The absolute target URL of a redirect, or "".
  std::string redirect_url;
  std::string body;
  /// Whether the transfer was aborted because the body exceeded `kMaxBodyBytes`.
  bool is_oversized = false;

  [[nodiscard]] std::string get_header(const std::string& name) const;
};

/// Sends one request over a thread-local keep-alive connection. Redirects are returned, not followed, so
/// `request.token` is sent only to `request.url`. Loopback requests bypass proxies.
HttpResponse send_request(const HttpRequest& request);

inline constexpr int kMaxRedirects = 8;
/// Sends `make_request(url)` and follows redirects, calling `make_request` for each URL, up to `kMaxRedirects`
/// requests.
HttpResponse send_following_redirects(const std::string& url,
                                      const std::function<HttpRequest(const std::string&)>& make_request);

}  // namespace xmutest
