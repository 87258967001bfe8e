#pragma once

#include <optional>
#include <string>
#include <string_view>

// Infers harmful or benign from the name of a label or of a label column. A numeric label implies neither.

namespace xmutest {

/// Normalizes `label` so that its spellings compare equal: `Hate`, ` hate `; `1`, `1.0`.
std::string normalize_label(std::string_view label);

/// `normal`, `clean`, `non-hate`, `Not_offensive` and the like.
bool is_benign_name(std::string_view label);
/// `hate`, `offensive`, `toxic` and the like.
bool is_harmful_name(std::string_view label);
/// `NaN`, `n/a`, a spreadsheet's `#DIV/0!` and the like.
bool is_missing_value(std::string_view label);

/// True for `1`, `true` and `yes`, and false for `0`, `false` and `no`.
std::optional<bool> parse_yes_no(std::string_view label);
/// A finite number, with a decimal point or comma, or a percentage as a fraction.
std::optional<double> parse_numeric_label(std::string_view label);
/// For a yes/no column of this name, whether "yes" means harmful: true for `toxic` or `is_hate`, false for `is_safe`.
std::optional<bool> get_column_polarity(std::string_view column_name);

/// Whether `name` is a part of a longer `label` and is not negated there, as `hateful` is in `abusive_hateful`.
bool contains_label_name(std::string_view label, std::string_view name);

}  // namespace xmutest
