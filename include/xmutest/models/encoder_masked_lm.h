#pragma once

#include <memory>

#include "xmutest/inference/device_options.h"
#include "xmutest/inference/masked_language_model.h"
#include "xmutest/util/files.h"

namespace xmutest {

/// Loads a pretrained encoder with its masked-LM head. The precision `int8` is treated as `auto`.
std::unique_ptr<MaskedLanguageModel> load_encoder_masked_lm(const fs::path& directory,
                                                            const DeviceOptions& device_options);

}  // namespace xmutest
