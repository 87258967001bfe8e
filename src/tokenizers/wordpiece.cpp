#include "wordpiece.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <utility>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// Returns the general category mask of `code_point` in Unicode 8, whose tables the `tokenizers` library uses. For
/// example, the Telugu nukta was added later, so it is kept when older marks are stripped.
uint32_t get_category_mask(char32_t code_point) {
  const auto c = static_cast<UChar32>(code_point);
  if (c == 0x166D || c == 0x111C9) return U_GC_PO_MASK;
  if (c == 0x1734) return U_GC_MN_MASK;
  if (c == 0x1885 || c == 0x1886 || c == 0xA9BD || c == 0x1171E) return c == 0x1171E ? U_GC_MN_MASK : U_GC_LO_MASK;
  std::array<uint8_t, U_MAX_VERSION_LENGTH> unicode_version{};
  u_charAge(c, unicode_version.data());
  return unicode_version[0] > 8 ? U_GC_CN_MASK : U_GET_GC_MASK(c);
}

bool is_punctuation(char32_t c) {
  if (c < 0x80) return u_isalnum(static_cast<UChar32>(c)) == 0;
  return (get_category_mask(c) & U_GC_P_MASK) != 0;
}

bool is_chinese_character(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kCjkBlocks{{{0x3400, 0x4DBF},
                                                                     {0x4E00, 0x9FFF},
                                                                     {0xF900, 0xFAFF},
                                                                     {0x20000, 0x2A6DF},
                                                                     {0x2A700, 0x2B81F},
                                                                     {0x2B920, 0x2CEAF},
                                                                     {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(kCjkBlocks, [&](const auto& block) { return c >= block.first && c <= block.second; });
}

}  // namespace

std::vector<std::u32string> pre_tokenize_bert(std::string_view word, const BertNormalizerOptions& options) {
  const uint32_t removed_categories =
      U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK | (options.strip_accents ? U_GC_MN_MASK : 0);
  std::vector<std::u32string> pre_tokens;
  bool can_append = false;
  for (char32_t c : decode_utf8(options.strip_accents ? normalize_nfd(word) : word)) {
    if (c == 0xFFFD || (get_category_mask(c) & removed_categories) != 0) continue;
    const bool is_isolated = is_punctuation(c) || (options.handle_chinese_chars && is_chinese_character(c));
    if (is_isolated || !can_append) pre_tokens.emplace_back();
    can_append = !is_isolated;
    if (options.lower_case && c == U'İ') {  // The one letter whose lower case is two code points.
      pre_tokens.back() += U'i';
      c = 0x307;
    }
    pre_tokens.back() += options.lower_case ? static_cast<char32_t>(u_tolower(static_cast<UChar32>(c))) : c;
  }
  return pre_tokens;
}

void WordPiece::operator()(const std::string& word, TokenIds& ids) const {
  for (const std::u32string& pre_token : pre_tokenize_bert(word, options)) {
    const size_t start_index = ids.size();
    size_t matched_length = 0;
    while (matched_length < pre_token.size() && pre_token.size() <= max_input_chars_per_word) {
      std::string piece = matched_length == 0 ? "" : "##";
      for (const char32_t character : std::u32string_view(pre_token).substr(matched_length))
        append_code_point(piece, character);
      size_t end = pre_token.size();
      auto it = vocabulary.find(piece);
      while (it == vocabulary.end() && --end > matched_length) {
        while (U8_IS_TRAIL(piece.back())) piece.pop_back();
        piece.pop_back();
        it = vocabulary.find(piece);
      }
      if (it == vocabulary.end()) break;
      matched_length = end;
      ids.push_back(it->second);
    }
    if (matched_length < pre_token.size()) {
      ids.resize(start_index);
      ids.push_back(unk_token_id);
    }
  }
}

}  // namespace xmutest
