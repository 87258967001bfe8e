#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xmutest {

/// One element per word: 1 if the word is selected, else 0.
using Mask = std::vector<uint8_t>;

/// Splits `text` at whitespace, exactly as Python's `str.split()` does. The results are views into `text`.
std::vector<std::string_view> split_words(std::string_view text);

size_t count_words(std::string_view text);
/// Returns the words of `text` joined by single spaces.
std::string normalize_whitespace(std::string_view text);

/// Splits `text` at each byte in `separators`. Empty parts are kept.
std::vector<std::string_view> split_at(std::string_view text, std::string_view separators);

/// Removes leading and trailing whitespace.
std::string_view trim(std::string_view text);

/// A word of model input. Masking is represented by `is_masked`, never by the text "<mask>".
struct Word {
  std::string_view text;
  bool is_masked = false;
};
using WordSequence = std::vector<Word>;

WordSequence to_word_sequence(std::span<const std::string_view> words);

/// Returns the number of elements of `mask` that are 1.
size_t count_nonzero(const Mask& mask);

}  // namespace xmutest
