#pragma once

#include "xmutest/commands/explain.h"
#include "xmutest/rewrite/rewriter.h"

namespace xmutest {

struct SoftenOptions {
  PredictOptions prediction;
  std::string masked_lm_name;
  std::string judge_model_name;
  Rewriter rewriter;

  void register_options(Options& options);
};

/// Writes one record for each post, in order.
RecordsResult soften(const SoftenOptions& options);

}  // namespace xmutest
