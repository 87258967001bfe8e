#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "xmutest/tokenizers/tokenizer.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace xmutest {

/// Serializes a unigram model in SentencePiece's file format, so that the SentencePiece library also runs models from
/// `tokenizer.json`.
class UnigramModelWriter {
 public:
  enum class PieceType : uint8_t { normal = 1, unknown = 2, control = 3 };

  void add_piece(std::string_view piece, float score, PieceType type);
  std::string serialize(std::string_view character_map);

 private:
  std::string bytes_;
};

/// The normalization that ALBERT applies to a word before SentencePiece.
struct AlbertNormalizerOptions {
  /// Two backticks or apostrophes become a double quote.
  bool replace_quotes = false;
  bool strip_accents = false;
  bool lower_case = false;
};

class SentencePiece {
 public:
  SentencePiece(std::string_view serialized_model, const std::string& source_name);

  /// The result has SentencePiece's token ids, and empty `prefix_ids` and `suffix_ids`.
  [[nodiscard]] SubwordModel make_subword_model(AlbertNormalizerOptions options = {}) const;
  [[nodiscard]] std::unordered_map<std::string, TokenId> get_vocabulary() const;

 private:
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace xmutest
