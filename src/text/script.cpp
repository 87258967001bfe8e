#include "xmutest/text/script.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <map>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

bool has_category(uint32_t category_mask, char32_t c) {
  return (U_GET_GC_MASK(static_cast<UChar32>(c)) & category_mask) != 0;
}

Script get_script(char32_t c) {
  const int script = u_getIntPropertyValue(static_cast<UChar32>(c), UCHAR_SCRIPT);
  return script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA ? USCRIPT_HAN : script;
}

}  // namespace

std::optional<Script> detect_dominant_script(std::string_view text) {
  std::map<Script, size_t> letter_counts_by_script;
  for (const char32_t c : decode_utf8(text)) {
    if (has_category(U_GC_L_MASK, c)) ++letter_counts_by_script[get_script(c)];
  }
  if (letter_counts_by_script.empty()) return std::nullopt;
  return std::ranges::max_element(letter_counts_by_script, {}, [](const auto& entry) { return entry.second; })->first;
}

std::optional<Script> detect_single_script(std::string_view word) {
  const std::u32string characters = decode_utf8(word);
  if (characters.empty() || !has_category(U_GC_L_MASK, characters[0])) return std::nullopt;
  const Script script = get_script(characters[0]);
  const auto is_in_script = [&](char32_t c) {
    return has_category(U_GC_L_MASK | U_GC_M_MASK, c) &&
           (get_script(c) == script || get_script(c) == USCRIPT_INHERITED);
  };
  return std::ranges::all_of(characters, is_in_script) ? std::optional(script) : std::nullopt;
}

WordParts WordParts::from_word(std::string_view word) {
  size_t begin = word.size();
  size_t end = word.size();
  for (size_t offset = 0; const char32_t c : decode_utf8(word)) {
    const size_t next_offset = offset + U8_LENGTH(c);
    // A combining mark after an emoji, such as a variation selector, is part of the emoji.
    if (has_category(U_GC_L_MASK | U_GC_N_MASK, c) || (offset == end && has_category(U_GC_M_MASK, c))) {
      begin = std::min(begin, offset);
      end = next_offset;
    }
    offset = next_offset;
  }
  return {.prefix = word.substr(0, begin), .core = word.substr(begin, end - begin), .suffix = word.substr(end)};
}

std::string make_word_key(std::string_view word) {
  std::string casefolded_word = normalize_casefold(word);
  const std::string_view core = WordParts::from_word(casefolded_word).core;
  return core.empty() ? casefolded_word : std::string(core);
}

std::string match_case(std::string_view word, std::string_view reference_word) {
  const std::u32string reference_characters = decode_utf8(reference_word);
  const auto is_uppercase = [](char32_t c) { return has_category(U_GC_LU_MASK, c); };
  const bool is_all_uppercase =
      std::ranges::count_if(reference_characters, is_uppercase) > 1 &&
      std::ranges::none_of(reference_characters, [](char32_t c) { return has_category(U_GC_LL_MASK, c); });
  std::string recased_word;
  for (const char32_t c : decode_utf8(word)) {
    const bool needs_uppercase = is_all_uppercase || (recased_word.empty() && !reference_characters.empty() &&
                                                      is_uppercase(reference_characters[0]));
    append_code_point(recased_word, needs_uppercase ? static_cast<char32_t>(u_toupper(static_cast<UChar32>(c))) : c);
  }
  return recased_word;
}

}  // namespace xmutest
