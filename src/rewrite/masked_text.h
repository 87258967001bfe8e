#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xmutest/data/rewrite_result.h"
#include "xmutest/inference/masked_language_model.h"

namespace xmutest {

/// The replacements for a post's first slots, in order. An empty or missing entry deletes the word.
using Replacements = std::vector<std::string>;

/// A post in which each word of `mask` is a replaceable slot. `text` must outlive this object.
class MaskedText {
 public:
  MaskedText(std::string_view text, const Mask& mask);

  [[nodiscard]] size_t size() const { return masked_indices_.size(); }
  [[nodiscard]] WordSequence get_original_words() const { return to_word_sequence(words_); }
  [[nodiscard]] std::string_view get_word(size_t slot) const { return words_[masked_indices_[slot]]; }
  /// Returns the word in `slot` without surrounding punctuation.
  [[nodiscard]] std::string_view get_word_core(size_t slot) const { return WordParts::from_word(get_word(slot)).core; }
  /// False for a mention, hashtag, URL or word without letters. These can only be deleted, since a replacement would
  /// refer to something else.
  [[nodiscard]] bool can_fill(size_t slot) const;

  /// Whether the last replacement was predicted with the next slot directly after it, so that slot must not be deleted.
  [[nodiscard]] bool requires_next_word(const Replacements& replacements) const;

  /// Returns the number of `replacements` that equal the original word.
  [[nodiscard]] size_t count_unchanged_words(const Replacements& replacements) const;
  /// Whether `candidate`, as the next replacement, repeats an earlier replacement or an adjacent word.
  [[nodiscard]] bool is_repetition(const Replacements& replacements, std::string_view candidate) const;

  /// Returns the masked language model's input for `slot`, with every slot after `replacements` masked.
  [[nodiscard]] MaskedLanguageModel::MaskedInput make_masked_input(const Replacements& replacements, size_t slot) const;
  /// Returns `candidate` with the punctuation and capitalization of the word in `slot`.
  [[nodiscard]] std::string restore_case_and_punctuation(size_t slot, std::string_view candidate) const;

  /// The result points into the original text and into `replacements`.
  [[nodiscard]] WordSequence make_words(const Replacements& replacements) const;
  /// Preserves all other bytes of the text, except for one space next to each deleted word.
  [[nodiscard]] Rewrite make_rewrite(Replacements replacements) const;

 private:
  std::string_view text_;
  std::vector<std::string_view> words_;
  std::vector<size_t> masked_indices_;
};

}  // namespace xmutest
