#pragma once

#include "xmutest/experiments/eval.h"

namespace xmutest {

/// An unfinished step.
struct PendingStep {
  /// The path of its output, relative to the suite's directory.
  std::string name;
  /// The names of its unfinished dependencies.
  std::vector<std::string> dependencies;
};

/// Submits a job for each of `steps` that is not already queued, and then one that writes the report. Each job runs
/// this program with the same options. Returns one status line per job.
std::vector<std::string> submit_to_slurm(const EvalOptions& options, std::vector<PendingStep> steps);

}  // namespace xmutest
