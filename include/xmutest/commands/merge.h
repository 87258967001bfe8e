#pragma once

#include <string>

#include "xmutest/commands/file_options.h"

namespace xmutest {

struct MergeRule {
  bool use_intersection = false;

  void register_options(Options& options);
};

struct MergeOptions {
  std::string first_path;
  std::string second_path;
  OutputOptions output;
  MergeRule rule;
  std::vector<std::string> benign_labels;
  std::string encoding;

  void register_options(Options& options);
};

/// Writes one record per record of the first file, in the same order.
void merge(const MergeOptions& options);

}  // namespace xmutest
