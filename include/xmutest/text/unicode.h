#pragma once

#include <string>
#include <string_view>
#include <vector>

// All text in the program is valid UTF-8: `TextStream` validates text files, and `is_utf8` binary formats.
namespace xmutest {

std::u32string decode_utf8(std::string_view text);
void append_code_point(std::string& text, char32_t code_point);

bool is_utf8(std::string_view bytes);
size_t count_code_points(std::string_view text);
/// Returns every n-gram of `min_length` to `max_length` code points, in ascending order of length.
std::vector<std::string_view> extract_char_ngrams(std::string_view text, size_t min_length, size_t max_length);
size_t count_utf16_units(std::string_view text);
/// A lone surrogate becomes U+FFFD.
std::string utf16_to_utf8(std::u16string_view code_units);

std::string normalize_nfc(std::string_view text);
std::string normalize_nfd(std::string_view text);
std::string normalize_nfkd(std::string_view text);
/// Applies `normalize_whitespace` and NFKC_Casefold, so that strings differing only in case, normalization form or
/// whitespace become equal.
std::string normalize_casefold(std::string_view text);
/// Replaces control characters and bidirectional formatting characters by escapes such as `<U+001B>`.
std::string escape_control_characters(std::string_view text);

}  // namespace xmutest
