#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/data/llm_status.h"

namespace xmutest {

/// The label and phrases that a reply's text gives or, if `status` is not ok, the `reason` why it gives none.
struct ParsedReply {
  LlmStatus status = LlmStatus::ok;
  std::string reason;
  bool is_harmful = false;
  std::vector<std::string> phrases;
};

inline constexpr std::string_view kProseReason = "the reply is prose, not a list of harmful phrases";

/// Parses JSON with a label and phrases, a plain list of phrases, or 0, after any reasoning.
ParsedReply parse_reply_text(std::string_view reply_text, std::string_view post_text);

/// Parses a list of phrases, or 0. A list has no label, so it means harmful only if no other text contradicts that.
ParsedReply parse_phrase_list(std::string_view reply_text, std::string_view post_text);

ParsedReply make_parse_failure(LlmStatus status, std::string_view reason, std::string_view reply_text);

/// True for a label such as "hateful", "yes" or 1, and false for "benign", "no" or 0.
std::optional<bool> parse_harm_label(const std::string& label);
/// Whether `text` has an English negation or a synonym of "harmless".
bool denies_harm(std::string_view text);
/// Whether `text` has an English word such as "hateful" or "offensive".
bool mentions_harm(std::string_view text);

}  // namespace xmutest
