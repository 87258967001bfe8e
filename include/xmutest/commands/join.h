#pragma once

#include <string>
#include <vector>

#include "xmutest/commands/file_options.h"

namespace xmutest {

struct JoinOptions {
  PostFiles files;
  std::vector<std::string> shard_paths;
  std::vector<std::string> benign_labels;

  void register_options(Options& options);
};

/// Writes the output of an unsharded run. Throws if a shard is missing, duplicated or from another run.
void join(const JoinOptions& options);

}  // namespace xmutest
