#pragma once

#include <string>
#include <vector>

#include "xmutest/util/command.h"

namespace xmutest {

/// The exit statuses.
inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsageError = 2;
inline constexpr int kExitRegression = 3;

/// `run` prints the result and returns the exit status.
struct Subcommand : Command<int> {
  std::string name;
  std::string summary;
  std::string example;
  /// The space-separated names of the options that `--help` lists. `--help-all` lists all options.
  std::string main_option_names;
};

std::vector<Subcommand> make_subcommands();

}  // namespace xmutest
