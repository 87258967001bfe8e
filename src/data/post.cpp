#include "xmutest/data/post.h"

#include <unicode/uchar.h>

#include <algorithm>

#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {

std::string canonicalize_text(std::string_view text) {
  return normalize_nfc(normalize_whitespace(text));
}

std::string hash_post(std::string_view text) {
  return compute_sha256(canonicalize_text(text)).substr(0, 16);
}

std::string get_duplicate_key(std::string_view text) {
  const std::string casefolded_text = normalize_casefold(text);
  std::string key;
  for (std::string_view word : split_words(casefolded_text)) {
    // A URL or a mention extends to the end of its word, and can follow other text without a space.
    for (const std::string_view url_prefix : {"http://", "https://", "www.", "pic.twitter.com/"})
      word = word.substr(0, word.find(url_prefix));
    bool is_in_mention = false;
    for (const char32_t character : decode_utf8(word)) {
      const auto code_point = static_cast<UChar32>(character);
      // Inside a word, `@` more often replaces a letter than starts a mention.
      const bool starts_mention = code_point == '@' && (key.empty() || key.ends_with(' '));
      is_in_mention = starts_mention || (is_in_mention && (code_point == '_' || u_isalnum(code_point) != 0));
      if (is_in_mention) continue;
      if (u_ispunct(code_point) != 0) {
        key += ' ';
      } else {
        append_code_point(key, character);
      }
    }
    key += ' ';
  }
  std::erase(key, ' ');
  return key.empty() ? canonicalize_text(text) : key;
}

void throw_duplicate_id(const Origin& origin, size_t first_line, size_t second_line, const std::string& id) {
  throw UserError("{}: {}s {} and {} have the same id, {}. Posts are matched by id, so ids must be unique.",
                  origin.name, origin.position_unit, first_line, second_line, quote(id));
}

}  // namespace xmutest
