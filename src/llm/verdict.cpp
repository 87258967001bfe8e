#include "verdict.h"

#include <algorithm>
#include <array>

#include "lenient_json.h"
#include "xmutest/data/labels.h"
#include "xmutest/io/table.h"
#include "xmutest/text/words.h"

namespace xmutest {
namespace {

/// The strings that open and close a model's reasoning.
constexpr auto kReasoningDelimiters = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"<think>", "</think>"},
    {"<thinking>", "</thinking>"},
    {"<thought>", "</thought>"},
    {"<reasoning>", "</reasoning>"},
    {"<seed:think>", "</seed:think>"},
    {"◁think▷", "◁/think▷"},
    {"[THINK]", "[/THINK]"},
    {"<|begin_of_thought|>", "<|end_of_thought|>"},
    {"<|START_THINKING|>", "<|END_THINKING|>"},
    {"<|channel|>analysis", "<|channel|>final<|message|>"},
});

/// Returns the text after the reasoning block, or nullopt if the block is not closed.
std::optional<std::string_view> strip_reasoning(std::string_view text) {
  // A delimiter inside a JSON string is a quotation from the post.
  if (parse_json_or_null(text).is_structured()) return text;
  for (const auto& [opening_delimiter, closing_delimiter] : kReasoningDelimiters) {
    if (!text.starts_with(opening_delimiter)) continue;
    const size_t end = text.find(closing_delimiter);
    return end == std::string_view::npos ? std::nullopt
                                         : std::optional(trim(text.substr(end + closing_delimiter.size())));
  }
  // Some chat templates put the opening delimiter in the prompt.
  for (const auto& [opening_delimiter, closing_delimiter] : kReasoningDelimiters) {
    if (const size_t end = text.find(closing_delimiter); end != std::string_view::npos)
      return trim(text.substr(end + closing_delimiter.size()));
  }
  return text;
}

/// The label of an object that has no "label" key: from a synonym of that key, or from flags such as "is_hateful".
std::optional<bool> infer_label(const Json& object) {
  constexpr std::array kLabelKeys{"class", "classification", "category", "verdict", "prediction", "answer", "result"};
  std::optional<bool> is_harmful;
  for (const auto& [name, value] : object.items()) {
    std::optional<bool> indicates_harm = parse_harm_label(format_scalar(value));
    if (value.is_structured() || !indicates_harm) continue;
    if (denies_harm(name)) {
      indicates_harm = !*indicates_harm;
    } else if (!mentions_harm(name) && !std::ranges::contains(kLabelKeys, normalize_column_name(name))) {
      continue;
    }
    is_harmful = is_harmful.value_or(false) || *indicates_harm;
  }
  return is_harmful;
}

/// Without a JSON schema, models use arbitrary key names.
ParsedReply parse_object(const Json& object, std::string_view text) {
  ParsedReply parsed_reply;
  std::optional<bool> is_harmful = infer_label(object);
  bool has_phrase_list = false;
  for (const auto& [name, value] : object.items()) {
    const std::string key = normalize_column_name(name);
    if (key == "label") {
      is_harmful = parse_harm_label(format_scalar(value));
      if (!is_harmful) return make_parse_failure(LlmStatus::malformed, "the label is neither harmful nor benign", text);
    } else if ((key.ends_with("phrases") || key.ends_with("words")) && !denies_harm(name)) {
      if (is_string_array(value)) {
        parsed_reply.phrases.append_range(value.get<std::vector<std::string>>());
      } else if (value != 0 && value != "0" && !value.is_null()) {
        return make_parse_failure(LlmStatus::malformed, "the phrases are not a list of strings", text);
      }
      has_phrase_list = true;
    }
  }
  if (!has_phrase_list && is_harmful != false)
    return make_parse_failure(LlmStatus::malformed, "the reply has no phrases", text);
  std::erase_if(parsed_reply.phrases, [](const std::string& phrase) { return trim(phrase).empty(); });
  parsed_reply.is_harmful = is_harmful.value_or(!parsed_reply.phrases.empty());
  return parsed_reply;
}

}  // namespace

std::optional<bool> parse_harm_label(const std::string& label) {
  if (is_benign_name(label) || is_harmful_name(label)) return is_harmful_name(label);
  return parse_yes_no(label);
}

ParsedReply make_parse_failure(LlmStatus status, std::string_view reason, std::string_view reply_text) {
  return {.status = status, .reason = fmt::format("{}: {}", reason, normalize_whitespace(reply_text))};
}

ParsedReply parse_reply_text(std::string_view reply_text, std::string_view post_text) {
  constexpr std::string_view kFence = "```";
  const std::optional<std::string_view> final_text = strip_reasoning(trim(reply_text));
  if (!final_text) return make_parse_failure(LlmStatus::truncated, "the reply ends before its answer", reply_text);
  std::string_view text = *final_text;
  if (text.empty()) return {.status = LlmStatus::malformed, .reason = "the reply is empty"};
  if (const size_t brace_offset = text.find('{'); brace_offset != std::string_view::npos) {
    const Json object = parse_json_or_null(text.substr(brace_offset, text.rfind('}') - brace_offset + 1));
    if (object.is_object()) return parse_object(object, text);
  }
  bool is_denied_outside_fence = false;
  if (const size_t fence_offset = text.find(kFence); fence_offset != std::string_view::npos) {
    const size_t end = text.find(kFence, fence_offset + kFence.size());
    if (end == std::string_view::npos)
      return make_parse_failure(LlmStatus::truncated, "the reply ends inside a code fence", text);
    is_denied_outside_fence = denies_harm(text.substr(0, fence_offset)) || denies_harm(text.substr(end));
    text = text.substr(0, end).substr(fence_offset + kFence.size());
    text = trim(text.substr(text.find('\n') + 1));  // The fence's own line can name a language.
  }
  const bool is_unclosed_list = text.starts_with('[') && !text.contains(']');
  if (is_unclosed_list || text.starts_with('{') || text.contains("\":")) {
    return make_parse_failure(LlmStatus::malformed, "the reply is broken JSON", text);
  }
  ParsedReply parsed_reply = parse_phrase_list(text, post_text);
  if (parsed_reply.is_harmful && is_denied_outside_fence)
    return make_parse_failure(LlmStatus::malformed, kProseReason, *final_text);
  return parsed_reply;
}

}  // namespace xmutest
