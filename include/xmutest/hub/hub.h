#pragma once

#include <functional>
#include <span>
#include <string>

#include "xmutest/net/retry.h"
#include "xmutest/util/files.h"

namespace xmutest {

struct HubConfig {
  std::string endpoint = "https://huggingface.co";
  fs::path cache_directory;
  std::string token;
  bool is_offline = false;
  RetryPolicy retry_policy;

  /// Reads the same environment variables as Python's `huggingface_hub`.
  static HubConfig from_environment();
};

/// Receives a directory that contains `config.json`, and throws if the model is unsupported.
using ConfigCheck = std::function<void(const fs::path& directory)>;

/// Returns the model's directory: `name` if it is a directory, else the snapshot of the repository `name` in the
/// Hugging Face cache. Downloads the configuration, the weights and any existing `extra_file_names` that are not
/// cached. If the weights are not cached, `check_config` runs first, when only the configuration has been downloaded.
fs::path resolve_model_directory(const std::string& name, std::span<const char* const> extra_file_names,
                                 const HubConfig& hub_config, const ConfigCheck& check_config = {});

}  // namespace xmutest
