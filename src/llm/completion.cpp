#include <fmt/ranges.h>

#include <array>
#include <nlohmann/json.hpp>

#include "lenient_json.h"
#include "xmutest/llm/reply.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

void collect_strings(const Json& value, std::vector<std::string>& strings) {
  // These fields quote the post or the reply, whose text must not be matched against error patterns.
  constexpr std::array kSkippedKeys{"input", "flagged_input", "failed_generation", "object"};
  if (value.is_string() && !std::ranges::contains(strings, value.get<std::string>())) strings.push_back(value);
  if (!value.is_structured()) return;
  for (const auto& [key, item] : value.items()) {
    if (!std::ranges::contains(kSkippedKeys, key)) collect_strings(item, strings);
  }
}

/// Concatenates `message[message_key]` and, if the content is a list of parts, each `part[part_key]`.
std::string concatenate_content(const Json& message, const char* message_key, const char* part_key) {
  std::string text = get_string(message, message_key);
  if (const Json& parts = get_member(message, "content"); parts.is_array()) {
    for (const Json& part : parts) text += get_string(part, part_key);
  }
  return text;
}

/// Whether an error message or a finish reason has a known code of a content filter.
bool has_filter_code(std::string_view text) {
  constexpr std::array kContentFilterCodes{"content_filter", "content_policy", "invalid_prompt", "prohibited_content",
                                           "data_inspection_failed"};
  const std::string casefolded_text = normalize_casefold(text);
  return std::ranges::any_of(kContentFilterCodes, [&](const char* code) { return casefolded_text.contains(code); });
}

/// OpenRouter describes a moderated input in `error.metadata`.
bool has_moderation_metadata(const Json& response) {
  const Json& metadata = get_member(get_member(response, "error"), "metadata");
  return metadata.contains("reasons") || metadata.contains("flagged_input");
}

/// A server whose reasoning parser finds no closing delimiter returns the answer as reasoning, with no content.
/// That is used only if all of it is a JSON object, since anything else may be a draft.
std::string get_answer_text(const Json& message) {
  std::string content = concatenate_content(message, "content", "text");
  if (!trim(content).empty()) return content;
  for (const char* key : {"reasoning_content", "reasoning"}) {
    if (std::string reasoning = get_string(message, key); parse_json_or_null(reasoning).is_object()) return reasoning;
  }
  return content;
}

Reply parse_choice(const Json& choice) {
  constexpr std::array kFilterFinishReasons{"safety", "blocklist", "sensitive", "guardrail_intervened"};
  const Json& message = get_member(choice, "message");
  const std::string finish_reason = normalize_casefold(get_string(choice, "finish_reason"));
  const auto make_cacheable_reply = [](LlmStatus status, std::string text) {
    return Reply{.status = status, .text = std::move(text), .is_cacheable = true};
  };
  if (has_filter_code(finish_reason) || std::ranges::contains(kFilterFinishReasons, finish_reason))
    return make_cacheable_reply(LlmStatus::filtered, "the server's content filter stopped the reply");
  if (std::string refusal = concatenate_content(message, "refusal", "refusal");
      !refusal.empty() || finish_reason == "refusal") {
    return make_cacheable_reply(LlmStatus::refused, refusal.empty() ? "the model declined" : refusal);
  }
  if (finish_reason == "length" || finish_reason == "model_length" || finish_reason == "max_tokens") {
    return make_cacheable_reply(LlmStatus::truncated,
                                "the reply reached --max-tokens or the end of the model's context");
  }
  if (finish_reason == "error" || finish_reason == "abort")
    return {.status = LlmStatus::failed, .text = "the server aborted the reply"};
  return make_cacheable_reply(LlmStatus::ok, get_answer_text(message));
}

}  // namespace

std::string extract_error_message(std::string_view body) {
  const Json json = parse_json_or_null(body);
  if (!json.is_structured()) return normalize_whitespace(body);
  std::vector<std::string> strings;
  collect_strings(json, strings);
  return fmt::to_string(fmt::join(strings, "; "));
}

Reply parse_completion(long http_status, std::string_view body) {
  const Json json = parse_json_or_null(body);
  if (http_status != 200 || !get_member(json, "error").is_null()) {
    const std::string message = extract_error_message(body);
    const bool is_filtered = http_status < 500 && (has_filter_code(message) || has_moderation_metadata(json));
    return {.status = is_filtered ? LlmStatus::filtered : LlmStatus::failed,
            .text = fmt::format("HTTP {}: {}", http_status, message),
            .is_cacheable = is_filtered};
  }
  const Json& choices = get_member(json, "choices");
  if (!choices.is_array() || choices.empty()) {
    return {.status = LlmStatus::failed,
            .text = "the response is not a chat completion: " + normalize_whitespace(body)};
  }
  Reply reply = parse_choice(choices.front());
  const auto get_token_count = [&](const char* key) {
    const Json& count = get_member(get_member(json, "usage"), key);
    return count.is_number_unsigned() ? count.get<uint64_t>() : 0;
  };
  reply.model_name = get_string(json, "model");
  reply.is_from_ollama = get_string(json, "system_fingerprint") == "fp_ollama";
  reply.prompt_tokens = get_token_count("prompt_tokens");
  reply.completion_tokens = get_token_count("completion_tokens");
  return reply;
}

}  // namespace xmutest
