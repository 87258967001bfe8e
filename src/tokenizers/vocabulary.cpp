#include <algorithm>
#include <map>
#include <tuple>

#include "tokenizer_files.h"
#include "wordpiece.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

std::string make_piece(std::u32string_view characters, bool is_continuation) {
  std::string piece = is_continuation ? "##" : "";
  for (const char32_t character : characters) append_code_point(piece, character);
  return piece;
}

std::map<std::u32string, size_t> count_pre_tokens(std::span<const std::string_view> words) {
  std::unordered_map<std::string_view, size_t> word_counts;
  for (const std::string_view word : words) ++word_counts[word];
  std::map<std::u32string, size_t> pre_token_counts;
  for (const auto& [word, count] : word_counts) {
    for (const auto& pre_token : pre_tokenize_bert(normalize_nfc(word), {.lower_case = true}))
      pre_token_counts[pre_token] += count;
  }
  return pre_token_counts;
}

/// Tuples of (is required, frequency, piece).
using Candidates = std::vector<std::tuple<bool, size_t, std::string>>;

Tokenizer::Files make_tokenizer_files(Candidates candidates, size_t max_vocab_size,
                                      const std::string& extra_config = "") {
  std::ranges::sort(candidates, std::greater());
  candidates.resize(std::min(candidates.size(), max_vocab_size));
  std::string vocabulary_text = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";
  for (const auto& [is_character, count, piece] : candidates) vocabulary_text += piece + '\n';
  return {
      {kVocabFile, vocabulary_text},
      {kTokenizerConfigFile,
       R"({"tokenizer_class": "BertTokenizer", "do_lower_case": true, "strip_accents": false)" + extra_config + "}"}};
}

}  // namespace

// The candidates are every character, every repeated word, and the prefixes and suffixes of at least kMinAffixCount
// words. Characters rank first, so that every training word can be encoded; the rest rank by frequency.
Tokenizer::Files train_wordpiece(std::span<const std::string_view> words, size_t max_vocab_size) {
  constexpr size_t kMaxAffixLength = 8;
  constexpr size_t kMinAffixCount = 4;
  struct PieceCounts {
    bool is_character = false;
    size_t word_count = 0;
    size_t affix_count = 0;
  };
  std::map<std::string, PieceCounts> piece_counts;
  for (const auto& [pre_token, count] : count_pre_tokens(words)) {
    const std::u32string_view characters = pre_token;
    piece_counts[make_piece(characters, false)].word_count += count;
    for (size_t i = 0; i < characters.size(); ++i) {
      for (const bool is_continuation : {false, true})
        piece_counts[make_piece(characters.substr(i, 1), is_continuation)].is_character = true;
    }
    for (size_t length = 2; length < characters.size() && length <= kMaxAffixLength; ++length) {
      ++piece_counts[make_piece(characters.substr(0, length), false)].affix_count;
      ++piece_counts[make_piece(characters.substr(characters.size() - length), true)].affix_count;
    }
  }

  Candidates candidates;
  for (const auto& [piece, counts] : piece_counts) {
    if (counts.is_character || counts.word_count >= 2 || counts.affix_count >= kMinAffixCount) {
      candidates.emplace_back(counts.is_character, counts.word_count + counts.affix_count, piece);
    }
  }
  return make_tokenizer_files(std::move(candidates), max_vocab_size);
}

Tokenizer::Files train_word_level(std::span<const std::string_view> words, size_t max_vocab_size) {
  Candidates candidates;
  for (const auto& [pre_token, count] : count_pre_tokens(words))
    candidates.emplace_back(false, count, make_piece(pre_token, false));
  return make_tokenizer_files(std::move(candidates), max_vocab_size, R"(, "mask_token": "[UNK]")");
}

}  // namespace xmutest
