#pragma once

#include "xmutest/experiments/eval.h"
#include "xmutest/recipes/train.h"

namespace xmutest {

/// The options of the `train` subcommand, which trains one model or, with resampling, one per split.
struct CrossValidationOptions {
  TrainOptions train_options;
  Resampling resampling;
  /// Only the method is set. With neither a method nor an output file, the models only predict.
  Explainer explainer = Explainer::make_prediction_only_explainer();
  /// For the out-of-fold explanations.
  OutputOptions output;

  void register_options(Options& options);
};

/// Without resampling, trains one model and returns std::nullopt.
std::optional<EvalResult> cross_validate(const CrossValidationOptions& options);

}  // namespace xmutest
