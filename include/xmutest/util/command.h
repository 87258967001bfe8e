#pragma once

#include <functional>
#include <memory>

#include "xmutest/util/options.h"

namespace xmutest {

/// A subcommand's options, and a function that runs it with their current values.
template <class Result>
struct Command {
  Options options;
  std::function<Result()> run;

  template <class Settings>
  static Command create(const auto& handler) {
    const auto settings = std::make_shared<Settings>();
    Command command{.run = [settings, handler] { return static_cast<Result>(handler(*settings)); }};
    settings->register_options(command.options);
    return command;
  }
};

}  // namespace xmutest
