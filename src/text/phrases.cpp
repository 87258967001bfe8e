#include "xmutest/text/phrases.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <cstring>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// Whether `c` forms one term with adjacent letters, marks and digits. In scripts written without spaces, each
/// character is a separate term.
bool is_term_character(UChar32 c) {
  const auto line_break_class = u_getIntPropertyValue(c, UCHAR_LINE_BREAK);
  return (U_GET_GC_MASK(c) & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) != 0 && line_break_class != U_LB_IDEOGRAPHIC &&
         line_break_class != U_LB_COMPLEX_CONTEXT;
}

}  // namespace

PhraseMatcher::NormalizedText::NormalizedText(std::string_view text, bool keep_punctuation) {
  const auto end_term = [&] { terms.append(terms.back() == ' ' ? 0 : 1, ' '); };
  for (uint32_t word_index = 0; const std::string_view word : split_words(text)) {
    for (const char32_t c : decode_utf8(normalize_casefold(word))) {
      const bool continues_term = is_term_character(static_cast<UChar32>(c));
      const bool is_skipped = c == ' ' || (!keep_punctuation && (c == '`' || u_ispunct(static_cast<UChar32>(c)) != 0));
      if (!continues_term) end_term();
      if (!is_skipped) append_code_point(terms, c);
      if (!continues_term) end_term();
    }
    end_term();
    word_indices.resize(terms.size(), word_index++);
  }
}

PhraseMatcher::PhraseMatcher(std::string_view post)
    : text_without_punctuation_(post, false), text_with_punctuation_(post, true) {}

bool PhraseMatcher::mask_matches(std::string_view phrase, Mask& mask) const {
  const auto mask_occurrences = [&](const NormalizedText& post, const std::string& pattern) {
    bool has_match = false;
    const char* haystack = post.terms.data();
    for (size_t search_offset = 0; pattern.size() > 1; has_match = true) {
      // Unlike std::search, memmem has linear worst-case time.
      const void* match =
          memmem(haystack + search_offset, post.terms.size() - search_offset, pattern.data(), pattern.size());
      if (match == nullptr) break;
      const auto match_offset = static_cast<size_t>(static_cast<const char*>(match) - haystack);
      search_offset = match_offset + pattern.size() - 1;
      std::fill(mask.begin() + post.word_indices[match_offset + 1], mask.begin() + post.word_indices[search_offset] + 1,
                1);
    }
    return has_match;
  };
  const std::string pattern_without_punctuation = NormalizedText(phrase, false).terms;
  return pattern_without_punctuation.size() > 1
             ? mask_occurrences(text_without_punctuation_, pattern_without_punctuation)
             : mask_occurrences(text_with_punctuation_, NormalizedText(phrase, true).terms);
}

}  // namespace xmutest
