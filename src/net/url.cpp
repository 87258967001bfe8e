#include "xmutest/net/url.h"

#include <curl/curl.h>

#include <memory>

namespace xmutest {

std::optional<Url> Url::parse(const std::string& url_text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url_handle(curl_url(), curl_url_cleanup);
  if (curl_url_set(url_handle.get(), CURLUPART_URL, url_text.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto get_url_component = [&](CURLUPart component) {
    char* value = nullptr;
    std::string text = curl_url_get(url_handle.get(), component, &value, CURLU_DEFAULT_PORT) == CURLUE_OK ? value : "";
    curl_free(value);
    return text;
  };
  Url url{.scheme = get_url_component(CURLUPART_SCHEME),
          .host = get_url_component(CURLUPART_HOST),
          .port = get_url_component(CURLUPART_PORT),
          .path = get_url_component(CURLUPART_PATH),
          .query = get_url_component(CURLUPART_QUERY),
          .has_credentials = !(get_url_component(CURLUPART_USER) + get_url_component(CURLUPART_PASSWORD)).empty()};
  if (url.scheme != "http" && url.scheme != "https") return std::nullopt;
  return url;
}

bool Url::is_loopback() const {
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return curl_strequal(host.c_str(), "localhost") != 0 || host == "[::1]" || host == "0.0.0.0" ||
         (is_numeric && host.starts_with("127."));
}

std::string decode_percent_escapes(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> decoded_text(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr),
                                                            curl_free);
  return decoded_text ? decoded_text.get() : text;
}

bool is_same_origin(const std::string& a, const std::string& b) {
  const auto first_url = Url::parse(a);
  const auto second_url = Url::parse(b);
  return first_url && second_url && first_url->get_origin() == second_url->get_origin();
}

}  // namespace xmutest
