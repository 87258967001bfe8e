#pragma once

#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "xmutest/llm/chat_options.h"

namespace xmutest {

/// The fields of a chat request other than its messages, adapted to the server by the fallbacks of
/// `configs/llm/request.json`. Thread-safe.
class RequestFields {
 public:
  explicit RequestFields(const ChatOptions& options);

  /// The fields that determine a complete reply, as JSON text. Fallbacks do not change it.
  [[nodiscard]] const std::string& get_fingerprint() const { return fingerprint_; }
  [[nodiscard]] Json get_fields() const;

  /// Applies to `request` the first fallback whose cue is in `error_message`, and returns its index.
  std::optional<size_t> apply_fallback(Json& request, const std::string& error_message) const;
  /// Records that the server accepted `request` after the fallbacks with `fallback_indices`. A fallback then applies to
  /// later posts too, once enough posts have needed it, unless the server has ever accepted its field.
  void record_success(const Json& request, std::span<const size_t> fallback_indices);

 private:
  struct Fallback {
    std::string field_name, error_pattern;
    /// Empty if the field is omitted.
    std::string new_name;
    /// How many more posts must need it before it applies to all. Empty if it never does.
    std::optional<int> remaining_post_count;

    void apply_to(Json& request) const;
  };

  std::string fingerprint_;
  std::vector<Fallback> fallbacks_;
  mutable std::mutex mutex_;
  Json fields_;
  std::set<std::string> accepted_fields_;
};

}  // namespace xmutest
