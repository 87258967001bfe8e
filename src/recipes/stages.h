#pragma once

#include "run_directory.h"
#include "training_data.h"
#include "xmutest/training/trainer.h"

// The steps that train one model. A recipe with two models trains them as stages 1 and 2. The guided model is always
// stage 2, and its optional teacher is stage 1.
namespace xmutest {

/// Returns everything that determines a run's weights. Posts are hashed by content, independently of the file format.
/// Execution options are excluded, so that a run can resume on other hardware.
Json compute_run_identity(TrainOptions options, const TrainingData& data, const LabelSet& label_set,
                          const std::string& initial_model_key);

/// `options` must have the defaults of `stage` applied.
TrainingJob make_job(const TrainOptions& options, const TrainingData& data, const LabelSet& label_set, int stage);

/// Sets the initial weights of `job`. `encoder_directory` is empty for the tiny encoder.
void set_initial_weights(const fs::path& encoder_directory, TrainingJob& job);

/// Trains `job` and saves the model in the staging directory of `stage`, with the stage appended to `manifest`.
void run_job(const TrainingJob& job, const TrainOptions& options, const TrainingData& data, Manifest manifest,
             const RunDirectory& run_directory, int stage);

}  // namespace xmutest
