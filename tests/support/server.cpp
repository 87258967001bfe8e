#include "server.h"

#include <httplib.h>

#include <thread>

namespace xmutest {

struct LoopbackServer::Impl {
  httplib::Server server;
  std::jthread thread;
};

LoopbackServer::LoopbackServer(std::function<Response(const Request&)> handler) : impl_(std::make_unique<Impl>()) {
  httplib::Server& server = impl_->server;
  const auto handle_request = [handler = std::move(handler)](const httplib::Request& request,
                                                             httplib::Response& response) {
    const Response mock_response = handler(
        {request.method, request.path, request.get_header_value("Authorization"), request.body, request.remote_port});
    response.status = mock_response.status;
    for (const auto& [name, value] : mock_response.headers) response.set_header(name, value);
    if (!mock_response.drops_connection) return response.set_content(mock_response.body, "application/octet-stream");
    response.set_content_provider(
        mock_response.body.size(), "application/octet-stream",
        [body = mock_response.body](size_t /*offset*/, size_t length, httplib::DataSink& sink) {
          sink.write(body.data(), length / 2);
          return false;
        });
  };
  server.Get(".*", handle_request).Post(".*", handle_request).set_tcp_nodelay(true);
  url_ = "http://127.0.0.1:" + std::to_string(server.bind_to_any_port("127.0.0.1"));
  impl_->thread = std::jthread([&server] { server.listen_after_bind(); });
  server.wait_until_ready();
}

LoopbackServer::~LoopbackServer() {
  impl_->server.stop();
}

}  // namespace xmutest
