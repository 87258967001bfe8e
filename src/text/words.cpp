#include "xmutest/text/words.h"

#include <algorithm>
#include <array>
#include <utility>

namespace xmutest {
namespace {

/// Whether a byte can start the UTF-8 encoding of a whitespace character.
constexpr auto kIsSpaceLeadByte = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("\t\n\v\f\r\x1C\x1D\x1E\x1F \xC2\xE1\xE2\xE3")) {
    table.at(static_cast<unsigned char>(c)) = true;
  }
  return table;
}();

/// Returns the byte length of the whitespace character at `offset`, or 0 if there is none.
size_t get_space_length(std::string_view text, size_t offset) {
  static constexpr std::array<std::string_view, 19> kMultibyteSpaces{
      "\u0085", "\u00A0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
      "\u2007", "\u2008", "\u2009", "\u200A", "\u2028", "\u2029", "\u202F", "\u205F", "\u3000"};
  const auto lead_byte = static_cast<unsigned char>(text[offset]);
  if (!kIsSpaceLeadByte[lead_byte]) return 0;
  if (lead_byte < 0x80) return 1;
  const auto* space_it =
      std::ranges::find_if(kMultibyteSpaces, [&](auto s) { return text.substr(offset).starts_with(s); });
  return space_it == kMultibyteSpaces.end() ? 0 : space_it->size();
}

template <class Visitor>
void for_each_word(std::string_view text, const Visitor& visit) {
  size_t start = 0;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!kIsSpaceLeadByte[static_cast<unsigned char>(text[offset])]) continue;
    const size_t space_length = text[offset] == ' ' ? 1 : get_space_length(text, offset);
    if (space_length == 0) continue;
    if (offset > start) visit(text.substr(start, offset - start));
    start = offset + space_length;
  }
  if (start < text.size()) visit(text.substr(start));
}

/// Fast path: true only if `text` is words joined by single ASCII spaces, as most posts are. False negatives are
/// possible. The loop is branch-free, and many times faster than `for_each_word`.
bool has_normalized_whitespace(std::string_view text) {
  if (text.empty() || text.front() == ' ' || static_cast<uint8_t>(text.back()) <= ' ') return false;
  uint8_t needs_full_scan = 0;
  for (size_t offset = 0; offset + 1 < text.size(); ++offset) {
    const auto byte = static_cast<uint8_t>(text[offset]);
    needs_full_scan |= static_cast<uint8_t>((byte < ' ') | (byte == 0xC2) | ((byte >= 0xE1) & (byte <= 0xE3)) |
                                            ((byte == ' ') & (text[offset + 1] == ' ')));
  }
  return needs_full_scan == 0;
}

}  // namespace

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  words.reserve(text.size() / 4);
  for_each_word(text, [&](std::string_view word) { words.push_back(word); });
  return words;
}

size_t count_words(std::string_view text) {
  if (has_normalized_whitespace(text)) return static_cast<size_t>(std::ranges::count(text, ' ')) + 1;
  size_t word_count = 0;
  for_each_word(text, [&](std::string_view /*word*/) { ++word_count; });
  return word_count;
}

std::string normalize_whitespace(std::string_view text) {
  if (has_normalized_whitespace(text)) return std::string(text);
  std::string normalized_text(text.size() + 1, ' ');
  size_t output_size = 0;
  for_each_word(
      text, [&](std::string_view word) { output_size += word.copy(&normalized_text[output_size], word.size()) + 1; });
  normalized_text.resize(std::max<size_t>(output_size, 1) - 1);
  return normalized_text;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && get_space_length(text, 0) != 0) text.remove_prefix(get_space_length(text, 0));
  for (size_t length = 1; length <= std::min<size_t>(3, text.size()); ++length) {
    if (get_space_length(text, text.size() - length) == length) text.remove_suffix(std::exchange(length, 0));
  }
  return text;
}

WordSequence to_word_sequence(std::span<const std::string_view> words) {
  WordSequence sequence;
  sequence.reserve(words.size());
  for (const std::string_view word : words) sequence.push_back({.text = word});
  return sequence;
}

size_t count_nonzero(const Mask& mask) {
  return static_cast<size_t>(std::ranges::count(mask, 1));
}

std::vector<std::string_view> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

}  // namespace xmutest
