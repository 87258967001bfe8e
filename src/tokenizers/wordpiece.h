#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {

/// The options of `tokenizers.normalizers.BertNormalizer`.
struct BertNormalizerOptions {
  bool lower_case = false;
  bool strip_accents = false;
  bool handle_chinese_chars = true;
};

/// Normalizes `word` and splits it at punctuation, as BERT does before WordPiece.
std::vector<std::u32string> pre_tokenize_bert(std::string_view word, const BertNormalizerOptions& options);

/// Greedy longest-match WordPiece.
struct WordPiece {
  std::unordered_map<std::string, TokenId> vocabulary;
  BertNormalizerOptions options;
  TokenId unk_token_id = 0;
  /// A longer pre-token is encoded as one unknown token.
  size_t max_input_chars_per_word = 100;

  void operator()(const std::string& word, TokenIds& ids) const;
};

}  // namespace xmutest
