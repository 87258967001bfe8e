#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xmutest {

struct Rewrite {
  struct Replacement {
    /// The 0-based index of the word in the post.
    size_t index = 0;
    /// Empty if the word is deleted.
    std::string new_word;
  };

  std::string text;
  /// Sorted by `index`.
  std::vector<Replacement> replacements;
  /// The summed probability of the harmful classes.
  double harm_probability = 0;
  /// BERTScore F1 against the original post.
  double similarity = 1;
};

/// The fields of a record that `soften` adds.
struct RewriteResult {
  /// `none` in the records of other subcommands.
  enum class Outcome : uint8_t { none, unchanged, rewritten, still_harmful };
  static constexpr std::array<std::string_view, 4> kOutcomeNames{"", "unchanged", "softened", "still_harmful"};

  Outcome outcome = Outcome::none;
  double original_harm_probability = 0;
  /// The original post if it is not harmful. Empty if no rewrite was found.
  std::optional<Rewrite> rewrite;
  std::vector<Rewrite> alternatives;
  /// A second classifier's harm probability for `rewrite` or, if there is none, for the original post.
  std::optional<double> judge_harm_probability;

  [[nodiscard]] std::string_view get_outcome_name() const { return kOutcomeNames.at(static_cast<size_t>(outcome)); }
};

}  // namespace xmutest
