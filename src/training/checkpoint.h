#pragma once

#include "adamw.h"
#include "xmutest/inference/manifest.h"

namespace xmutest {

/// Writes the weights, the optimizer state and `state` as one safetensors file, from which training resumes exactly.
void save_training_state(const fs::path& path, const AdamW& optimizer, const TrainerState& state);
/// Restores `optimizer` and its parameters from the checkpoint at `path`, and returns the trainer state.
TrainerState load_training_state(const fs::path& path, AdamW& optimizer);

}  // namespace xmutest
