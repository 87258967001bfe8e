#pragma once

#include <string>

#include "xmutest/commands/consult.h"
#include "xmutest/commands/file_options.h"
#include "xmutest/commands/merge.h"
#include "xmutest/explain/explainers.h"
#include "xmutest/registry/stored_model.h"

namespace xmutest {

struct PredictOptions {
  PostFiles files;
  ModelOptions model;
  DeviceOptions device_options;

  void register_options(Options& options);
};

struct ExplainOptions {
  PredictOptions prediction;
  Explainer explainer;
  /// If a URL is set, each explanation is merged with that LLM's.
  ChatOptions chat;
  MergeRule rule;

  void register_options(Options& options);
};

/// Both write one record per post, in input order, and keep only one batch in memory.
RecordsResult predict(const PredictOptions& options);
RecordsResult explain(const ExplainOptions& options);

}  // namespace xmutest
