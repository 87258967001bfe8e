#include "tfidf.h"

#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "xmutest/text/script.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

constexpr uint64_t kKeyRadix = 1U << 24U;

}  // namespace

TfIdfVectorizer::TfIdfVectorizer(std::span<const LabeledPost> posts, std::vector<SparseVector>& vectors)
    : is_fitting_(true) {
  rebuild_table();
  for (const LabeledPost& post : posts) vectors.push_back(count_terms(post.words));
  is_fitting_ = false;
  idf_.resize(term_hashes_.size());
  for (const SparseVector& vector : vectors) {
    for (const SparseEntry& entry : vector) ++idf_[entry.column];
  }
  for (float& value : idf_) value = 1 + std::log(static_cast<float>(1 + posts.size()) / (1 + value));
  for (SparseVector& vector : vectors) apply_tfidf(vector);
}

TfIdfVectorizer::TfIdfVectorizer(std::span<const float> serialized_values) {
  for (; !serialized_values.empty(); serialized_values = serialized_values.subspan(kValuesPerColumn)) {
    term_hashes_.push_back(static_cast<uint64_t>(serialized_values[0]) * kKeyRadix +
                           static_cast<uint64_t>(serialized_values[1]));
    idf_.push_back(serialized_values[2]);
  }
  rebuild_table();
}

std::vector<float> TfIdfVectorizer::serialize() const {
  std::vector<float> serialized_values;
  for (size_t i = 0; const uint64_t key : term_hashes_)
    serialized_values.insert(serialized_values.end(),
                             {static_cast<float>(key >> 24U), static_cast<float>(key % kKeyRadix), idf_[i++]});
  return serialized_values;
}

size_t TfIdfVectorizer::find_slot(uint64_t key) const {
  const size_t slot_mask = hash_table_.size() - 1;
  size_t slot = (key >> 1U) & slot_mask;
  while (hash_table_[slot] != 0 && term_hashes_[hash_table_[slot] - 1] != key) slot = (slot + 1) & slot_mask;
  return slot;
}

void TfIdfVectorizer::rebuild_table() {
  hash_table_.assign(std::bit_ceil(3 * term_hashes_.size() + 1024), 0);
  for (uint32_t column = 0; const uint64_t key : term_hashes_) hash_table_[find_slot(key)] = ++column;
}

void TfIdfVectorizer::append_column(bool is_word, std::string_view term, std::vector<uint32_t>& columns) {
  const uint64_t key = (compute_hash64(term) >> 17U) * 2 + (is_word ? 1 : 0);
  uint32_t& entry = hash_table_[find_slot(key)];
  if (entry == 0 && !is_fitting_) return;
  if (entry == 0) {
    term_hashes_.push_back(key);
    entry = static_cast<uint32_t>(term_hashes_.size());
  }
  columns.push_back(entry - 1);
  if (2 * term_hashes_.size() > hash_table_.size()) rebuild_table();
}

SparseVector TfIdfVectorizer::count_terms(const WordSequence& words) {
  constexpr size_t kMaxCachedWords = 200'000;
  if (word_cache_.size() > kMaxCachedWords) word_cache_.clear();
  std::vector<uint32_t> columns;
  const CachedWord* previous_word = nullptr;
  for (const Word& word : words) {
    if (word.is_masked) {
      previous_word = nullptr;
      continue;
    }
    const auto [entry, is_new] = word_cache_.try_emplace(std::string(word.text));
    CachedWord& cached_word = entry->second;
    if (is_new) {
      cached_word.key = make_word_key(word.text);
      append_column(true, cached_word.key, cached_word.columns);
      const std::string padded_word = " " + normalize_casefold(word.text) + " ";
      for (const std::string_view ngram : extract_char_ngrams(padded_word, 2, 5))
        append_column(false, ngram, cached_word.columns);
    }
    columns.append_range(cached_word.columns);
    if (previous_word != nullptr) append_column(true, previous_word->key + " " + cached_word.key, columns);
    previous_word = &cached_word;
  }
  term_counts_.resize(term_hashes_.size());
  std::erase_if(columns, [&](uint32_t column) { return term_counts_[column]++ > 0; });
  SparseVector term_counts;
  term_counts.reserve(columns.size());
  for (const uint32_t column : columns)
    term_counts.push_back({column, static_cast<float>(std::exchange(term_counts_[column], 0))});
  return term_counts;
}

void TfIdfVectorizer::apply_tfidf(SparseVector& term_counts) const {
  std::array<float, 2> squared_norms{};
  for (auto& [column, value] : term_counts) {
    value = (value == 1 ? 1 : 1 + std::log(value)) * idf_[column];
    squared_norms[term_hashes_[column] % 2] += value * value;
  }
  const std::array inverse_norms{1 / std::sqrt(squared_norms[0]), 1 / std::sqrt(squared_norms[1])};
  for (auto& [column, value] : term_counts) value *= inverse_norms[term_hashes_[column] % 2];
}

SparseVector TfIdfVectorizer::operator()(const WordSequence& words) {
  SparseVector vector = count_terms(words);
  apply_tfidf(vector);
  return vector;
}

}  // namespace xmutest
