#include "xmutest/util/error.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "xmutest/util/sanitize.h"

namespace xmutest {
namespace {

size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char character : a) {
    size_t diagonal_distance = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substitution_cost = diagonal_distance + (character == b[j - 1] ? 0 : 1);
      diagonal_distance = std::exchange(row[j], std::min({substitution_cost, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string quote(std::string_view value) {
  size_t prefix_length = std::min<size_t>(value.size(), 120);
  while (prefix_length < value.size() && (static_cast<unsigned char>(value[prefix_length]) & 0xC0U) == 0x80U)
    ++prefix_length;
  return fmt::format("'{}{}'", escape_unprintable(value.substr(0, prefix_length)),
                     prefix_length < value.size() ? "..." : "");
}

std::string quote_values(std::span<const std::string> values) {
  const size_t listed_count = std::min<size_t>(values.size(), 12);
  std::string quoted_list;
  for (size_t i = 0; i < listed_count; ++i) quoted_list += (i == 0 ? "" : ", ") + quote(values[i]);
  if (listed_count < values.size()) quoted_list += fmt::format(" and {} more", values.size() - listed_count);
  return quoted_list;
}

std::string format_suggestion(std::string_view word, std::span<const std::string> candidates) {
  const auto get_distance = [&](const std::string& candidate) { return compute_edit_distance(word, candidate); };
  const auto nearest_it = std::ranges::min_element(candidates, {}, get_distance);
  if (nearest_it == candidates.end() || get_distance(*nearest_it) > std::max<size_t>(2, word.size() / 2)) return "";
  return fmt::format(" Did you mean '{}'?", *nearest_it);
}

}  // namespace xmutest
