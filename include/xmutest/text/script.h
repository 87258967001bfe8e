#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace xmutest {

/// An ICU `UScriptCode`. Hiragana and Katakana are mapped to Han.
using Script = int;

/// Returns the most frequent script among the letters of `text`, or nullopt if it has no letters.
std::optional<Script> detect_dominant_script(std::string_view text);
/// Returns the script of `word` if it starts with a letter and has only letters and combining marks of that script.
std::optional<Script> detect_single_script(std::string_view word);

/// `core` extends from a word's first to its last letter, combining mark or digit. If there is none, the entire word is
/// `prefix`.
struct WordParts {
  std::string_view prefix, core, suffix;

  static WordParts from_word(std::string_view word);
};

/// Returns the case-folded core of `word`, or the entire case-folded word if the core is empty.
std::string make_word_key(std::string_view word);

/// Returns `word` in upper case, or capitalized, if `reference_word` is.
std::string match_case(std::string_view word, std::string_view reference_word);

}  // namespace xmutest
