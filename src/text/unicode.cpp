#include "xmutest/text/unicode.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/casemap.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "xmutest/text/words.h"

namespace xmutest {
namespace {

std::string normalize_text(const icu::Normalizer2* (*get_normalizer)(UErrorCode&), std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = get_normalizer(status);
  std::string normalized_text;
  icu::StringByteSink<std::string> sink(&normalized_text);
  if (normalizer != nullptr) normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  if (U_FAILURE(status) != 0) throw std::runtime_error(u_errorName(status));
  return normalized_text;
}

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  const auto code_units = icu::UnicodeString::fromUTF8(text);
  std::u32string code_points;
  for (int32_t i = 0; i < code_units.length(); i = code_units.moveIndex32(i, 1)) {
    code_points.push_back(static_cast<char32_t>(code_units.char32At(i)));
  }
  return code_points;
}

void append_code_point(std::string& text, char32_t code_point) {
  std::array<uint8_t, U8_MAX_LENGTH> bytes{};
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, code_point);
  text.append(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(length));
}

bool is_utf8(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<int32_t>(bytes.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

size_t count_code_points(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char c) { return !U8_IS_TRAIL(c); }));
}

std::vector<std::string_view> extract_char_ngrams(std::string_view text, size_t min_length, size_t max_length) {
  std::vector<size_t> offsets;  // Byte offsets of the code points, then `text.size()`.
  for (size_t offset = 0; offset <= text.size(); ++offset) {
    if (offset == text.size() || !U8_IS_TRAIL(text[offset])) offsets.push_back(offset);
  }
  std::vector<std::string_view> ngrams;
  for (size_t length = min_length; length <= max_length; ++length) {
    for (size_t start_index = 0; start_index + length < offsets.size(); ++start_index)
      ngrams.push_back(text.substr(offsets[start_index], offsets[start_index + length] - offsets[start_index]));
  }
  return ngrams;
}

size_t count_utf16_units(std::string_view text) {
  return static_cast<size_t>(icu::UnicodeString::fromUTF8(text).length());
}

std::string utf16_to_utf8(std::u16string_view code_units) {
  std::string text;
  return icu::UnicodeString(code_units.data(), static_cast<int32_t>(code_units.size())).toUTF8String(text);
}

std::string normalize_nfc(std::string_view text) {
  return normalize_text(icu::Normalizer2::getNFCInstance, text);
}

std::string normalize_nfd(std::string_view text) {
  return normalize_text(icu::Normalizer2::getNFDInstance, text);
}

std::string normalize_nfkd(std::string_view text) {
  return normalize_text(icu::Normalizer2::getNFKDInstance, text);
}

std::string normalize_casefold(std::string_view text) {
  return normalize_text(icu::Normalizer2::getNFKCCasefoldInstance, normalize_whitespace(text));
}

std::string escape_control_characters(std::string_view text) {
  std::string escaped_text;
  for (const char32_t c : decode_utf8(text)) {
    const bool is_bidi_control = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    if (is_bidi_control || u_charType(static_cast<UChar32>(c)) == U_CONTROL_CHAR) {
      escaped_text += fmt::format("<U+{:04X}>", static_cast<uint32_t>(c));
    } else {
      append_code_point(escaped_text, c);
    }
  }
  return escaped_text;
}

}  // namespace xmutest
