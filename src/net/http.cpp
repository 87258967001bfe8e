#include "xmutest/net/http.h"

#include <curl/curl.h>

#include <cctype>
#include <exception>
#include <memory>

#include "xmutest/net/url.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

struct Transfer {
  CURL* handle;
  const HttpRequest* request;
  HttpResponse response;
  std::exception_ptr exception;
};

long get_status_code(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return status;
}

size_t on_body_data(const char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  HttpResponse& response = transfer.response;
  try {
    if (transfer.request->on_body && get_status_code(transfer.handle) == 200) {
      transfer.request->on_body({data, size});
      return size;
    }
    response.is_oversized = response.body.append(data, size).size() > HttpResponse::kMaxBodyBytes;
    return response.is_oversized ? 0 : size;
  } catch (...) {
    transfer.exception = std::current_exception();  // Exceptions must not unwind through libcurl.
    return 0;
  }
}

int should_stop(void* context, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                curl_off_t /*unused*/) {
  return static_cast<Transfer*>(context)->request->stop_token.stop_requested() ? 1 : 0;
}

void configure_transfer(Transfer& transfer) {
  static const std::unique_ptr<curl_slist, void (*)(curl_slist*)> kJsonHeaders(
      curl_slist_append(curl_slist_append(nullptr, "Content-Type: application/json"), "Expect:"), curl_slist_free_all);
  CURL* handle = transfer.handle;
  const HttpRequest& request = *transfer.request;
  curl_easy_reset(handle);
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_NOBODY, request.head_only ? 1L : 0L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, ("xmutest/" + get_version()).c_str());
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body_data);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_stop);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 10L);
  if (request.timeout.count() > 0) {
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  } else {
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, 120L);
  }
  if (!request.json_body.empty()) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.json_body.c_str());
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, kJsonHeaders.get());
  }
  if (!request.bearer_token.empty()) {
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }
  if (const auto url = Url::parse(request.url); url && url->is_loopback()) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  for (const char* variable_name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const std::string ca_bundle_path = get_env(variable_name);
    if (!ca_bundle_path.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, ca_bundle_path.c_str());
  }
}

[[noreturn]] void throw_curl_error(CURLcode result) {
  for (const CURLcode connection_error_code :
       {CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
        CURLE_PEER_FAILED_VERIFICATION}) {
    if (result == connection_error_code) throw ConnectionError(curl_easy_strerror(result));
  }
  throw NetworkError(curl_easy_strerror(result));
}

}  // namespace

std::string HttpResponse::get_header(const std::string& name) const {
  const auto it = headers.find(name);
  return it == headers.end() ? "" : it->second;
}

HttpResponse send_request(const HttpRequest& request) {
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> connection_handle(curl_easy_init(), curl_easy_cleanup);
  Transfer transfer{.handle = connection_handle.get(), .request = &request};
  configure_transfer(transfer);
  const CURLcode result = curl_easy_perform(transfer.handle);
  curl_easy_setopt(transfer.handle, CURLOPT_NOPROGRESS, 1L);  // The handle outlives the transfer.
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  HttpResponse response = std::move(transfer.response);
  if (result != CURLE_OK && !response.is_oversized) throw_curl_error(result);

  response.status = get_status_code(transfer.handle);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(transfer.handle, CURLH_HEADER, -1, header)) != nullptr) {
    std::string name = header->name;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    response.headers[name] = header->value;
  }
  const char* redirect_url = nullptr;
  curl_easy_getinfo(transfer.handle, CURLINFO_REDIRECT_URL, &redirect_url);
  if (redirect_url != nullptr) response.redirect_url = redirect_url;
  return response;
}

HttpResponse send_following_redirects(const std::string& url,
                                      const std::function<HttpRequest(const std::string&)>& make_request) {
  HttpResponse response{.redirect_url = url};
  for (int request_count = 0; request_count < kMaxRedirects && !response.redirect_url.empty(); ++request_count)
    response = send_request(make_request(response.redirect_url));
  return response;
}

}  // namespace xmutest
