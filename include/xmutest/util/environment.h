#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace xmutest {

/// Returns the value of the environment variable `name`, or "" if it is unset.
inline std::string get_env(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// Returns the value of the environment variable `name` with a leading `~/` expanded, or `default_value` if it is unset
/// or empty.
inline std::string get_env_or_default(const char* name, const std::string& default_value) {
  const std::string value = get_env(name);
  if (value.starts_with("~/")) return get_env("HOME") + value.substr(1);
  return value.empty() ? default_value : value;
}

/// Returns the user's cache directory: $XDG_CACHE_HOME, or $HOME/.cache.
inline std::filesystem::path get_cache_home() {
  return get_env_or_default("XDG_CACHE_HOME", get_env_or_default("HOME", ".") + "/.cache");
}

}  // namespace xmutest
