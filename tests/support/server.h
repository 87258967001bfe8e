#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace xmutest {

/// An HTTP server on a free loopback port, which the destructor stops.
class LoopbackServer {
 public:
  struct Request {
    std::string method, path, authorization, body;
    /// The client's port, which identifies the connection.
    int client_port = 0;
  };
  struct Response {
    int status = 200;
    std::string body;
    std::map<std::string, std::string> headers;
    /// Closes the connection halfway through the body.
    bool drops_connection = false;
  };

  explicit LoopbackServer(std::function<Response(const Request&)> handler);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
  std::string url_;
};

}  // namespace xmutest
