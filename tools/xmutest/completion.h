#pragma once

#include <span>
#include <string>

#include "subcommands.h"

namespace xmutest {

/// Returns a script that completes subcommands, flags and choices in `shell`: bash, zsh or fish.
std::string make_completion_script(const std::string& shell, std::span<const Subcommand> subcommands);

}  // namespace xmutest
