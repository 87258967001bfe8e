#include "xmutest/data/llm_status.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "xmutest/text/unicode.h"

namespace xmutest {

std::string_view get_status_name(LlmStatus status) {
  return kStatusNames[static_cast<size_t>(status)];
}

std::optional<LlmStatus> parse_status(std::string_view name) {
  const auto* it = std::ranges::find(kStatusNames, normalize_casefold(name));
  if (it == kStatusNames.end()) return std::nullopt;
  return static_cast<LlmStatus>(it - kStatusNames.begin());
}

void LlmCoverage::add(std::optional<LlmStatus> status) {
  if (status) ++status_counts_[static_cast<size_t>(*status)];
}

size_t LlmCoverage::get_total_count() const {
  return std::reduce(status_counts_.begin(), status_counts_.end());
}

std::optional<double> LlmCoverage::get_ok_fraction() const {
  if (get_total_count() == 0) return std::nullopt;
  return static_cast<double>(get_count(LlmStatus::ok)) / static_cast<double>(get_total_count());
}

std::string LlmCoverage::describe_counts() const {
  std::string failure_counts;
  for (size_t i = 1; i < status_counts_.size(); ++i) {
    if (status_counts_[i] > 0)
      failure_counts += fmt::format("{} {} {}", failure_counts.empty() ? ";" : ",", status_counts_[i], kStatusNames[i]);
  }
  return fmt::format("{} of {} ({:.1f}%{})", get_count(LlmStatus::ok), get_total_count(),
                     100 * get_ok_fraction().value_or(1), failure_counts);
}

}  // namespace xmutest
