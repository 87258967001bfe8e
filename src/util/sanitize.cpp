#include "xmutest/util/sanitize.h"

#include <fmt/format.h>

#include <algorithm>

namespace xmutest {
namespace {

/// `word` has no whitespace. Without a scheme, it counts as a URL only if it has a `?name=value` query.
std::string redact_word(std::string word) {
  constexpr std::string_view kPlaceholder = "[hidden]";
  constexpr size_t kNotFound = std::string::npos;
  const size_t scheme_end = word.find("://");
  if (const size_t query_offset = word.find('?');
      query_offset != kNotFound && (scheme_end < query_offset || word.find('=', query_offset) != kNotFound)) {
    // Trailing punctuation belongs to the enclosing sentence.
    const size_t query_last_offset = word.find_last_not_of("'\".,:;)");
    if (query_last_offset > query_offset)
      word.replace(query_offset + 1, query_last_offset - query_offset, kPlaceholder);
  }
  if (const size_t separator_offset = word.find("://"); separator_offset != kNotFound) {
    const size_t authority_offset = separator_offset + 3;
    const size_t userinfo_end = word.rfind('@', word.find('/', authority_offset));
    if (userinfo_end != kNotFound && userinfo_end > authority_offset)
      word.replace(authority_offset, userinfo_end - authority_offset, kPlaceholder);
  }
  return word;
}

}  // namespace

std::string escape_unprintable(std::string_view text) {
  std::string escaped_text = fmt::format("{:?}", text);
  for (size_t index = 0; (index = escaped_text.find('\\', index)) != std::string::npos; ++index) {
    if (escaped_text[index + 1] == '"' || escaped_text[index + 1] == '\\') escaped_text.erase(index, 1);
  }
  return escaped_text.substr(1, escaped_text.size() - 2);
}

std::string redact_urls(std::string_view text) {
  std::string redacted_text;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of(" \t\n", start), text.size());
    redacted_text += redact_word(std::string(text.substr(start, end - start)));
    redacted_text += text.substr(end, 1);
    start = end + 1;
  }
  return redacted_text;
}

}  // namespace xmutest
