#include "xmutest/llm/chat_options.h"

namespace xmutest {

void ChatOptions::register_options(Options& options, std::string url_option_name, std::string url_help) {
  // A URL can contain an API key, so suites compare its hash separately from the other options.
  options.add(std::move(url_option_name), url, "URL", std::move(url_help)).mark_execution();
  options.add("llm", model_name, "NAME", "Model name on the server");
  options.add("key-variable", api_key_variable, "NAME", "Environment variable that holds the API key").mark_execution();
  options.add("prompt", prompt_path, "FILE", "Prompt file that replaces the built-in instructions").mark_input();
  options.add("no-schema", no_schema,
              "Do not constrain replies to a JSON schema, as for a prompt that requests a plain list");
  options.add("max-tokens", max_tokens, "Maximum tokens per reply, including reasoning").set_range(1, 200000);
  options.add("request-field", request_fields, "NAME=VALUE",
              "Extra field in each request, such as reasoning_effort=low; VALUE is JSON or text");
  options.add("concurrency", concurrency, "Maximum number of concurrent requests").set_range(1, 512).mark_execution();
  options.add("requests-per-minute", requests_per_minute, "Rate limit; by default none")
      .set_range(0.1, 1e7)
      .mark_execution();
  options.add("timeout", timeout_seconds, "Request timeout in seconds").set_range(0.01, 86400).mark_execution();
  options.add("retries", max_retries, "Maximum number of retries per request").set_range(0, 100).mark_execution();
  options.add("cache", cache_directory, "DIR", "Cache directory for raw replies; by default ~/.cache/xmutest/replies")
      .mark_execution();
}

}  // namespace xmutest
