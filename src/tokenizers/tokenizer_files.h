#pragma once

#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {

inline constexpr const char* kTokenizerJsonFile = "tokenizer.json";
inline constexpr const char* kVocabFile = "vocab.txt";
inline constexpr const char* kSentencePieceModelFile = "sentencepiece.bpe.model";
inline constexpr const char* kAlbertModelFile = "spiece.model";
inline constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr const char* kSpecialTokensMapFile = "special_tokens_map.json";
inline constexpr const char* kAddedTokensFile = "added_tokens.json";

/// Reads the model from `tokenizer.json`, else from `vocab.txt` or a SentencePiece file. Inferred options are written
/// to the `tokenizer_config.json` in `files`, so that other libraries load the same options.
SubwordModel read_subword_model(Tokenizer::Files& files, const fs::path& directory);

}  // namespace xmutest
