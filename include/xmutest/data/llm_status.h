#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xmutest {

/// The outcome of an LLM request for one post. Only `ok` has a label and a rationale.
enum class LlmStatus : uint8_t { ok, refused, filtered, truncated, malformed, failed };

inline constexpr std::array<std::string_view, 6> kStatusNames{"ok",        "refused",   "filtered",
                                                              "truncated", "malformed", "failed"};

std::string_view get_status_name(LlmStatus status);
std::optional<LlmStatus> parse_status(std::string_view name);

/// Counts the posts with each status.
class LlmCoverage {
 public:
  void add(std::optional<LlmStatus> status);

  [[nodiscard]] size_t get_count(LlmStatus status) const { return status_counts_[static_cast<size_t>(status)]; }
  [[nodiscard]] size_t get_total_count() const;
  /// Returns the fraction of posts with status `ok`, or nullopt if no post had a status.
  [[nodiscard]] std::optional<double> get_ok_fraction() const;
  /// Such as "180 of 200 (90.0%; 12 refused, 8 filtered)".
  [[nodiscard]] std::string describe_counts() const;

 private:
  std::array<size_t, kStatusNames.size()> status_counts_{};
};

}  // namespace xmutest
