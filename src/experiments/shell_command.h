#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "xmutest/util/option_values.h"

// A subcommand's options as arguments for a shell.
namespace xmutest {

std::string shell_quote(const std::string& text);

/// Formats `settings` as shell arguments, each preceded by a space.
std::string format_arguments(const Options& options, const Json& settings);

}  // namespace xmutest
