#pragma once

#include <string>
#include <string_view>

namespace xmutest {

/// Replaces control characters, other unprintable code points and invalid UTF-8 with escapes such as `\x1b`.
std::string escape_unprintable(std::string_view text);

/// Replaces the credentials and the query of each URL in `text` with "[hidden]", since either can contain an API key.
std::string redact_urls(std::string_view text);

}  // namespace xmutest
