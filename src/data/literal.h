#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xmutest {

/// A value as Python, NumPy or JSON writes it. Commas are optional, and a constructor call such as
/// `array([0, 1], dtype=int32)` or `np.int64(1)` is its first argument.
struct Literal {
  enum class Kind : uint8_t { bare, quoted, list };

  Kind kind = Kind::bare;
  /// A number or a name as written, or a string's content.
  std::string text;
  /// A list's or a tuple's items, or a dictionary's values.
  std::vector<Literal> items;
  /// This value's key, if it is in a dictionary.
  std::string key;

  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] const Literal* find(std::string_view member_key) const;
};

/// Returns nullopt unless all of `text` is one list, tuple or dictionary.
std::optional<Literal> parse_list(std::string_view text);

}  // namespace xmutest
