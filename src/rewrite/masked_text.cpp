#include "masked_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "xmutest/text/unicode.h"

namespace xmutest {

MaskedText::MaskedText(std::string_view text, const Mask& mask) : text_(text), words_(split_words(text)) {
  for (size_t index = 0; index < mask.size(); ++index) {
    if (mask[index] != 0) masked_indices_.push_back(index);
  }
}

bool MaskedText::can_fill(size_t slot) const {
  const WordParts parts = WordParts::from_word(get_word(slot));
  return detect_dominant_script(parts.core) && parts.prefix.find_first_of("@#<") == std::string_view::npos &&
         !parts.core.contains("://");
}

bool MaskedText::requires_next_word(const Replacements& replacements) const {
  const size_t next_slot = replacements.size();
  return next_slot > 0 && !replacements.back().empty() &&
         masked_indices_[next_slot] == masked_indices_[next_slot - 1] + 1 && can_fill(next_slot);
}

size_t MaskedText::count_unchanged_words(const Replacements& replacements) const {
  size_t unchanged_count = 0;
  for (size_t slot = 0; slot < replacements.size(); ++slot)
    unchanged_count += replacements[slot] == get_word(slot) ? 1 : 0;
  return unchanged_count;
}

bool MaskedText::is_repetition(const Replacements& replacements, std::string_view candidate) const {
  const size_t index = masked_indices_[replacements.size()];
  const size_t window_start = index - std::min<size_t>(index, 1);
  const auto matches_candidate = [key = normalize_casefold(candidate)](std::string_view other_word) {
    return normalize_casefold(WordParts::from_word(other_word).core) == key;
  };
  return std::ranges::any_of(replacements, matches_candidate) ||
         std::ranges::any_of(std::span(words_).subspan(window_start, std::min(index + 2, words_.size()) - window_start),
                             matches_candidate);
}

MaskedLanguageModel::MaskedInput MaskedText::make_masked_input(const Replacements& replacements, size_t slot) const {
  MaskedLanguageModel::MaskedInput masked_input;
  const auto add_word = [&](std::string_view text) {
    if (!text.empty()) masked_input.words.push_back({.text = text});
  };
  for (size_t word_index = 0, next_slot = 0; word_index < words_.size(); ++word_index) {
    if (next_slot == size() || masked_indices_[next_slot] != word_index) {
      add_word(words_[word_index]);
    } else if (const size_t current_slot = next_slot++; current_slot < replacements.size()) {
      add_word(replacements[current_slot]);
    } else if (can_fill(current_slot)) {
      const WordParts parts = WordParts::from_word(words_[word_index]);
      add_word(parts.prefix);
      if (current_slot == slot) masked_input.word_index = masked_input.words.size();
      masked_input.words.push_back({.is_masked = true});
      add_word(parts.suffix);
    }
  }
  // Otherwise the model would predict a period for the final mask.
  if (masked_input.words.back().is_masked) add_word(".");
  return masked_input;
}

std::string MaskedText::restore_case_and_punctuation(size_t slot, std::string_view candidate) const {
  const WordParts parts = WordParts::from_word(get_word(slot));
  return fmt::format("{}{}{}", parts.prefix, match_case(candidate, parts.core), parts.suffix);
}

WordSequence MaskedText::make_words(const Replacements& replacements) const {
  WordSequence words = get_original_words();
  for (size_t slot = 0; slot < size(); ++slot)
    words[masked_indices_[slot]].text = slot < replacements.size() ? std::string_view(replacements[slot]) : "";
  std::erase_if(words, [](const Word& word) { return word.text.empty(); });
  return words;
}

Rewrite MaskedText::make_rewrite(Replacements replacements) const {
  replacements.resize(size());
  Rewrite result;
  size_t offset = 0;
  for (size_t slot = 0; slot < size(); ++slot) {
    const std::string_view original_word = words_[masked_indices_[slot]];
    if (replacements[slot] == original_word) continue;
    const auto start = static_cast<size_t>(original_word.data() - text_.data());
    result.text.append(text_.substr(offset, start - offset)).append(replacements[slot]);
    offset = start + original_word.size();
    if (replacements[slot].empty() && text_.substr(offset).starts_with(' ')) {
      ++offset;
    } else if (replacements[slot].empty() && result.text.ends_with(' ')) {
      result.text.pop_back();
    }
    result.replacements.push_back({.index = masked_indices_[slot], .new_word = std::move(replacements[slot])});
  }
  result.text += text_.substr(offset);
  return result;
}

}  // namespace xmutest
