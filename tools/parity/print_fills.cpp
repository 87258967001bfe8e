// For filler.py. Each line of input is a post, a tab, and a rewrite with a word `_` for the mask. Each line of output
// is the rewrite's BERTScore without the mask, and then the most probable words with their log-probabilities.
#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <iostream>

#include "xmutest/models/encoder_masked_lm.h"

int main(int argc, char** argv) try {
  using namespace xmutest;
  if (argc != 2) throw std::runtime_error("usage: print_fills MODEL_DIRECTORY < LINES");
  const auto masked_lm = load_encoder_masked_lm(argv[1], {.precision = Precision::fp32});
  for (std::string line; std::getline(std::cin, line);) {
    const auto texts = split_at(line, "\t");
    WordSequence words = to_word_sequence(split_words(texts.at(1)));
    const auto masked_word = std::ranges::find(words, "_", &Word::text);
    if (masked_word == words.end()) throw std::runtime_error("a rewrite has no word '_' to mask");
    masked_word->is_masked = true;
    const auto candidates = masked_lm->fill_mask(
        {{{.words = words, .word_index = static_cast<size_t>(masked_word - words.begin())}}}, 1000);
    words.erase(masked_word);
    fmt::print("{}", masked_lm->compute_bert_score(
                         {{{.original = to_word_sequence(split_words(texts[0])), .candidates = {words}}}})[0][0]);
    for (const auto& [word, log_probability] : candidates[0]) fmt::print(" {} {}", word, log_probability);
    fmt::print("\n");
  }
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
