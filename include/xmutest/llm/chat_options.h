#pragma once

#include <optional>
#include <string>
#include <vector>

#include "xmutest/util/options.h"

namespace xmutest {

/// The LLM endpoint and the request options.
struct ChatOptions {
  static constexpr const char* kDefaultKeyVariable = "XMUTEST_API_KEY";

  std::string url;
  std::string model_name;
  std::string api_key_variable = kDefaultKeyVariable;
  std::string prompt_path;
  bool no_schema = false;
  int max_tokens = 512;
  std::optional<int> seed;
  /// NAME=VALUE assignments to top-level fields of each request.
  std::vector<std::string> request_fields;
  int concurrency = 8;
  std::optional<double> requests_per_minute;
  double timeout_seconds = 300;
  int max_retries = 5;
  std::string cache_directory;

  /// `url_option_name` is the subcommand's flag for `url`. The subcommand registers `seed` itself.
  void register_options(Options& options, std::string url_option_name, std::string url_help);
};

}  // namespace xmutest
