// Prints the token ids of each post, one JSON list a line, for tokens.py to compare.
#include <fmt/ranges.h>

#include <exception>

#include "xmutest/data/post_reader.h"
#include "xmutest/tokenizers/tokenizer.h"

int main(int argc, char** argv) try {
  using namespace xmutest;
  if (argc != 3) throw std::runtime_error("usage: print_tokens TOKENIZER_DIRECTORY POSTS");
  Tokenizer tokenizer = Tokenizer::load(argv[1]);
  PostReader reader(argv[2], {}, {});
  while (const auto post = reader.next()) {
    fmt::print("{}\n", tokenizer.encode(to_word_sequence(split_words(post->text)), 1'000'000).front().ids);
  }
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
