#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/data/labeled_post.h"

namespace xmutest {

struct SparseEntry {
  uint32_t column;
  float value;
};
using SparseVector = std::vector<SparseEntry>;

/// Maps posts to vectors with two blocks, each of unit L2 norm: word unigrams and bigrams, and each word's character
/// n-grams of length 2 to 5. A term's weight is `(1 + ln tf) · idf`. Masked words are skipped. Any change here
/// invalidates saved models.
class TfIdfVectorizer {
 public:
  /// The number of values that `serialize` returns for each column.
  static constexpr size_t kValuesPerColumn = 3;

  /// Fits the vocabulary and the IDF to `posts`, and appends their vectors to `vectors`.
  TfIdfVectorizer(std::span<const LabeledPost> posts, std::vector<SparseVector>& vectors);
  explicit TfIdfVectorizer(std::span<const float> serialized_values);

  /// For each column: the upper and lower 24 bits of its term's hash, and its idf.
  [[nodiscard]] std::vector<float> serialize() const;
  [[nodiscard]] size_t column_count() const { return term_hashes_.size(); }
  SparseVector operator()(const WordSequence& words);

 private:
  struct CachedWord {
    std::string key;
    /// The columns of the word and of its character n-grams.
    std::vector<uint32_t> columns;
  };

  /// Appends the term's column. An unknown term gets a new column during fitting, and is skipped afterwards.
  void append_column(bool is_word, std::string_view term, std::vector<uint32_t>& columns);
  /// Returns the slot of `hash_table_` that holds `key`, or the empty slot for it.
  [[nodiscard]] size_t find_slot(uint64_t key) const;
  void rebuild_table();
  /// Returns the term frequencies.
  SparseVector count_terms(const WordSequence& words);
  void apply_tfidf(SparseVector& term_counts) const;

  bool is_fitting_ = false;
  /// 48-bit hashes, whose lowest bit is set for word unigrams and bigrams.
  std::vector<uint64_t> term_hashes_;
  std::vector<float> idf_;
  /// Open addressing, from a key to its column plus 1.
  std::vector<uint32_t> hash_table_;
  std::unordered_map<std::string, CachedWord> word_cache_;
  /// For each column; all zero between posts.
  std::vector<uint32_t> term_counts_;
};

}  // namespace xmutest
