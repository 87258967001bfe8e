#pragma once

#include <string>
#include <vector>

namespace xmutest {

/// Runs the subcommand that `arguments` name, and returns the exit status. Throws a UserError for invalid flags.
int run_command(std::vector<std::string> arguments);

}  // namespace xmutest
