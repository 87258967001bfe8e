#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/io/table.h"
#include "xmutest/text/words.h"

namespace xmutest {

struct Literal;

/// In a results CSV, each class has a column named with this prefix and the class name.
inline constexpr std::string_view kProbabilityPrefix = "probability_";

/// Returns the class name if `column` starts with `kProbabilityPrefix`, ignoring case and the choice of separator.
std::optional<std::string> parse_probability_column(std::string_view column);

/// Whether `table` is a CSV that xmutest wrote, in which cells are escaped against formula injection.
bool is_xmutest_csv(const Table& table);

/// Parses a finite number. `true` and `false` are 1 and 0, and `75%` is 0.75.
std::optional<double> parse_number(std::string_view text);

/// The items of `list`, if it is a list or a tuple of numbers.
std::optional<std::vector<double>> extract_numbers(const Literal& list);

/// Parses a list such as `[0, 1]`, `[0. 1.]` or `0 1`. Returns an empty vector for a missing value (empty, `[]`, `n/a`,
/// `nan`), and nullopt if `cell` is not a list of numbers.
std::optional<std::vector<double>> parse_numbers(std::string_view cell);

/// As `parse_numbers`, but returns nullopt unless every value is 0 or 1.
std::optional<Mask> parse_mask(std::string_view cell);

/// Formats the `marked_words` cell of a results table: the spans of `rationale` in `text`, separated by "; ".
std::string format_marked_words(std::string_view text, const Mask& rationale);
/// Whether `cell` lists exactly the words of `text` that `rationale` marks, with or without "; " between runs.
bool matches_marked_words(std::string_view cell, std::string_view text, const Mask& rationale);

/// Returns the labels in `["a", "b"]`, `[{"label": "a"}, {"label": "b"}]` or `{"label": ["a", "b"]}`. Throws for any
/// other `cell`, naming `location`.
std::vector<std::string> parse_votes(std::string_view cell, const std::string& location);

}  // namespace xmutest
