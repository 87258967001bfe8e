#pragma once

#include <optional>
#include <string>

namespace xmutest {

/// An HTTP or HTTPS URL.
struct Url {
  std::string scheme;
  std::string host;
  /// The explicit port, or the scheme's default.
  std::string port;
  std::string path;
  /// Without the question mark.
  std::string query;
  bool has_credentials = false;

  static std::optional<Url> parse(const std::string& url_text);

  /// Returns, for example, "https://example.org:443".
  [[nodiscard]] std::string get_origin() const { return scheme + "://" + host + ":" + port; }
  /// Whether `host` is localhost, a loopback address or 0.0.0.0.
  [[nodiscard]] bool is_loopback() const;
};

/// Decodes each %XX. The result ends at the first %00.
std::string decode_percent_escapes(const std::string& text);

/// Whether the URLs `a` and `b` have the same scheme, host and port.
bool is_same_origin(const std::string& a, const std::string& b);

}  // namespace xmutest
