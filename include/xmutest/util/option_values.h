#pragma once

#include <nlohmann/json.hpp>

#include "xmutest/util/options.h"

namespace xmutest {

/// Returns options bound to the members of `settings`, which must outlive the result.
template <class Settings>
Options make_option_set(Settings& settings) {
  Options options;
  settings.register_options(options);
  return options;
}

/// Returns the names of the options that `Settings` registers.
template <class Settings>
std::vector<std::string> list_option_names() {
  Settings default_options;
  return make_option_set(default_options).get_names();
}

/// Returns the options that differ from their defaults, in the format of `--config`.
template <class Settings>
Json get_non_default_options(Settings user_options) {
  Settings default_options;
  Json non_default_options = make_option_set(user_options).to_json();
  const Json default_settings = make_option_set(default_options).to_json();
  for (const auto& [key, value] : default_settings.items()) {
    if (non_default_options.value(key, Json()) == value) non_default_options.erase(key);
  }
  return non_default_options;
}

}  // namespace xmutest
