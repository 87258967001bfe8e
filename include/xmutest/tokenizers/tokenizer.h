#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/text/words.h"
#include "xmutest/util/files.h"

namespace xmutest {

using TokenId = int32_t;
using TokenIds = std::vector<TokenId>;

/// A special token that was added for fine-tuning, such as `@USER`. The flags are those of `tokenizers.AddedToken`.
struct AddedToken {
  std::string content;
  TokenId id = 0;
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
  /// Applies to ASCII letters only.
  bool ignore_case = false;
};

/// A subword tokenization model: WordPiece, SentencePiece or BPE.
struct SubwordModel {
  /// Which words are passed to `tokenize_word` with a leading space.
  enum class Spacing : uint8_t { none, between, before_each };
  /// When a space is prepended to the text that follows an added token.
  enum class SegmentPrefix : uint8_t { never, if_missing, always };

  /// Appends the token ids of `word`, which is in NFC, to `ids`. A word can have no tokens. Special tokens never match
  /// text.
  std::function<void(const std::string& word, TokenIds& ids)> tokenize_word;
  /// Returns, for each token id, the token's text if it can start a word, else "".
  std::function<std::vector<std::string>()> get_word_start_tokens;
  Spacing spacing = Spacing::none;
  SegmentPrefix segment_prefix = SegmentPrefix::never;
  /// With Spacing::none, the piece for a space before an added token, if the tokenizer keeps that space.
  std::optional<TokenId> space_token_id;
  /// The special tokens before and after a post. An encoder has one of each.
  TokenIds prefix_ids, suffix_ids;
  std::optional<TokenId> mask_token_id;
  TokenId unk_token_id = 0;
  /// The maximum token id plus 1, excluding `added_tokens`.
  size_t vocab_size = 0;
  std::vector<AddedToken> added_tokens;
  /// The file that holds the vocabulary.
  fs::path path;

  /// Increases `vocab_size` to include `id`. A negative `id` makes it exceed the size of any embedding table.
  void extend_vocab_size(TokenId id) { vocab_size = std::max(vocab_size, static_cast<uint32_t>(id) + size_t{1}); }
};

/// The placeholder for the post in a prompt template.
inline constexpr std::string_view kPostPlaceholder = "{post}";
/// Whether `prompt_template` contains `kPostPlaceholder` exactly once, delimited by spaces or the ends of the string.
bool is_valid_prompt_template(const std::string& prompt_template);

/// One model input sequence: the prefix tokens, a contiguous range of a post's tokens, and the suffix tokens.
struct Window {
  static constexpr int32_t kNoWord = -1;
  TokenIds ids;
  /// For each token, the index of its word in the post, or `kNoWord`.
  std::vector<int32_t> word_ids;
};

/// The embedding table that a tokenizer's ids index.
struct EmbeddingTable {
  size_t row_count = 0;
  /// Whether it can have more rows than the vocabulary has entries.
  bool may_be_padded = true;
};

/// Converts words to token ids. Each word is tokenized separately, which gives the token-to-word alignment.
class Tokenizer {
 public:
  /// File names and contents.
  using Files = std::map<std::string, std::string>;

  /// Returns the names of the tokenizer files that a Hugging Face model directory can contain.
  static std::span<const char* const> get_file_names();
  static Tokenizer load(const fs::path& directory);
  /// Like `load`, but also throws if the vocabulary has ids beyond `embeddings.row_count` or is truncated. An added
  /// token without an embedding row is tokenized as ordinary text.
  static Tokenizer load_for_embeddings(const fs::path& directory, EmbeddingTable embedding_table);
  /// `directory` identifies the location of `files` in error messages.
  Tokenizer(Files files, const fs::path& directory);

  [[nodiscard]] size_t size() const { return subword_model_.vocab_size; }
  [[nodiscard]] std::vector<std::string> get_word_start_tokens() const {
    return subword_model_.get_word_start_tokens();
  }
  [[nodiscard]] size_t count_unknown_tokens(const TokenIds& ids) const {
    return static_cast<size_t>(std::ranges::count(ids, subword_model_.unk_token_id));
  }
  /// Writes files from which this program and `transformers` get the same ids.
  void save(const fs::path& directory) const;

  [[nodiscard]] size_t count_special_tokens() const {
    return subword_model_.prefix_ids.size() + subword_model_.suffix_ids.size();
  }
  /// Wraps every post in `prompt_template`, which must satisfy `is_valid_prompt_template`. Returns the token prefix
  /// common to all windows, which `encode` omits from then on. Requires a BPE tokenizer.
  TokenIds apply_prompt_template(const std::string& prompt_template);

  /// Encodes `words` as windows of at most `max_tokens` tokens: one if the post fits, else several that overlap by at
  /// least 1/8 of their length.
  std::vector<Window> encode(std::span<const Word> words, size_t max_tokens);

 private:
  /// What precedes a piece of text.
  enum class Boundary : uint8_t { start, space, added_token, added_token_and_space };
  struct EncodedWord {
    TokenIds ids;
    Boundary next_boundary = Boundary::space;
  };

  /// The result is cached, and valid until the next call.
  const EncodedWord& encode_word(std::string_view word, Boundary boundary);
  /// Appends the pieces of `text`, which contains no added token, to `ids`.
  void encode_segment(std::string_view text, Boundary boundary, bool strip_space, TokenIds& ids) const;
  void check_truncation(EmbeddingTable embedding_table) const;

  Files files_;
  SubwordModel subword_model_;
  Boundary first_boundary_ = Boundary::start;
  /// The key is the word and then its boundary.
  std::unordered_map<std::string, EncodedWord> word_cache_;
  /// The token sequence of an entire post. A member so that `encode` reuses its allocation.
  Window sequence_buffer_;
};

/// Trains a WordPiece vocabulary of at most `max_vocab_size` non-special tokens on `words`, and returns the tokenizer
/// files.
Tokenizer::Files train_wordpiece(std::span<const std::string_view> words, size_t max_vocab_size);
/// Like `train_wordpiece`, with only the most frequent whole words. Other words and masked words map to the unknown
/// token.
Tokenizer::Files train_word_level(std::span<const std::string_view> words, size_t max_vocab_size);

}  // namespace xmutest
