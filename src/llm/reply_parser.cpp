#include <set>

#include "verdict.h"
#include "xmutest/data/labels.h"
#include "xmutest/llm/reply.h"
#include "xmutest/text/phrases.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Ollama silently truncates a prompt to its context length or, in later versions, to half of that plus 2.
bool is_prompt_truncated(const Reply& reply, size_t word_count) {
  constexpr uint64_t kContextStep = 1024;
  const uint64_t token_count = reply.prompt_tokens;
  const bool is_at_limit = reply.is_from_ollama && (token_count % kContextStep == 0 || token_count % kContextStep == 2);
  return token_count >= kContextStep && (token_count < word_count || is_at_limit);
}

std::string truncate_reason(const std::string& reason) {
  constexpr size_t kMaxLength = 300;
  const std::u32string characters = decode_utf8(reason);
  std::string text;
  for (const char32_t c : characters.substr(0, kMaxLength)) append_code_point(text, c);
  return characters.size() > kMaxLength ? text + "..." : text;
}

}  // namespace

Explanation parse_reply(const Post& post, const Reply& reply) {
  Explanation record{
      .id = post.id, .text = post.text, .method = kLlmMethod, .llm_annotation = {.status = LlmStatus::ok}};
  const size_t word_count = count_words(post.text);
  if (word_count == 0) return record;
  ParsedReply parsed_reply{.status = reply.status, .reason = reply.text};
  if (reply.status == LlmStatus::ok && is_prompt_truncated(reply, word_count)) {
    parsed_reply = {
        .status = LlmStatus::truncated,
        .reason = fmt::format("the server read only {} tokens. Increase its context length", reply.prompt_tokens)};
  } else if (reply.status == LlmStatus::ok) {
    parsed_reply = parse_reply_text(reply.text, post.text);
  }
  record.llm_annotation = {.status = parsed_reply.status,
                           .reason = truncate_reason(parsed_reply.reason),
                           .reported_llm_name = reply.model_name};
  if (parsed_reply.status != LlmStatus::ok) return record;

  record.label = parsed_reply.is_harmful ? kHarmfulLabel : kBenignLabel;
  record.rationale.resize(word_count);
  const PhraseMatcher matcher(post.text);
  std::set<std::string> seen_phrases;
  for (const std::string& phrase : parsed_reply.phrases) {
    if (!seen_phrases.insert(phrase).second) continue;
    record.llm_annotation.phrases.push_back(phrase);
    if (!matcher.mask_matches(phrase, record.rationale)) record.llm_annotation.unmatched_phrases.push_back(phrase);
  }
  return record;
}

}  // namespace xmutest
