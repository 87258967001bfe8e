#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "xmutest/data/explanation.h"
#include "xmutest/data/post.h"

namespace xmutest {

/// A server's response for one post, before the model's output is parsed.
struct Reply {
  LlmStatus status = LlmStatus::ok;
  /// The model's output or, if `status` is not ok, the reason.
  std::string text;
  /// Whether the model or its content filter produced this reply, so that a retry would give the same result.
  bool is_cacheable = false;
  /// The model that the response names, if any. It can differ from the requested one.
  std::string model_name;
  bool is_from_ollama = false;
  uint64_t prompt_tokens = 0;
  uint64_t completion_tokens = 0;
};

/// Parses a chat completion response, in the format of any supported server.
Reply parse_completion(long http_status, std::string_view body);

/// The message, code and fields that an error response names, without any copy of the request.
std::string extract_error_message(std::string_view body);

/// Returns the record for `post`. `reply.text` may be JSON with a label and phrases, a plain list of phrases, or 0.
Explanation parse_reply(const Post& post, const Reply& reply);

}  // namespace xmutest
