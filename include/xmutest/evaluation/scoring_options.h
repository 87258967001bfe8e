#pragma once

#include <optional>
#include <string>

#include "xmutest/data/read_options.h"
#include "xmutest/explain/explainers.h"
#include "xmutest/metrics/plausibility.h"
#include "xmutest/registry/stored_model.h"

namespace xmutest {

/// The options that affect the metrics, for `eval` or a suite.
struct ScoringOptions {
  std::optional<Protocol> protocol;
  std::optional<PerturbationMode> perturbation_mode;
  int resample_count = 1000;
  std::string slice_column;
  std::string targets_column;
  Explainer explainer;
  ModelOptions model;
  ReadOptions read_options;
  DeviceOptions device_options;

  void register_options(Options& options);
};

}  // namespace xmutest
