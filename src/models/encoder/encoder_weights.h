#pragma once

#include "encoder_config.h"
#include "encoder_model.h"
#include "inference/stored_weights.h"
#include "xmutest/training/calibration.h"

namespace xmutest {

EncoderHparams::TokenHeadType detect_token_head_type(const fs::path& directory);

/// Opens the weights in `directory`. `initializer`, if not null, supplies the heads that training reinitializes; see
/// `make_file_weights`.
std::shared_ptr<const WeightSource> open_encoder_weights(const fs::path& directory, const EncoderConfig& config,
                                                         std::shared_ptr<const WeightSource> initializer = nullptr);

/// Writes a trainable encoder's current weights, with a separate file for a token classification head. `calibration` is
/// folded into the output layer. LoRA adapters are merged into the weights from `source`, and also saved separately for
/// `base_model_name`.
void save_encoder(const EncoderModel& encoder, const EncoderConfig& config, const WeightSource& source,
                  const std::string& base_model_name, const fs::path& directory, const Calibration& calibration);

}  // namespace xmutest
