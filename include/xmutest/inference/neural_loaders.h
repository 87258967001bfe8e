#pragma once

#include <memory>

#include "xmutest/inference/classifier.h"
#include "xmutest/inference/device_options.h"
#include "xmutest/inference/feature_vectors.h"
#include "xmutest/runtime/layer_configs.h"
#include "xmutest/util/files.h"

// Loaders for trained models. `label_set` has one name per model output. All loaders except the encoder's treat the
// precision `int8` as `auto`. `base_directory` holds the pretrained base model, or is empty if there is none.
namespace xmutest {

std::unique_ptr<Classifier> load_encoder_classifier(const fs::path& directory, LabelSet label_set,
                                                    const DeviceOptions& device_options);

/// Loads LoRA adapters on a base model or, without a base, a complete Llama or Mistral sequence classifier.
std::unique_ptr<Classifier> load_decoder_classifier(const fs::path& directory, const fs::path& base_directory,
                                                    LabelSet label_set, const DeviceOptions& device_options);

/// A non-null `feature_classifier` replaces the layers after the pooling.
std::unique_ptr<Classifier> load_rnn_classifier(const fs::path& directory, const fs::path& base_directory,
                                                const RnnClassifierConfig& config, LabelSet label_set,
                                                const DeviceOptions& device_options,
                                                const FeatureClassifier& feature_classifier);

/// Returns the maximum sequence length, in tokens, of the encoder in `directory`.
size_t read_max_sequence_length(const fs::path& directory);

/// Returns lines of text with LibTorch's version and the device, precision and thread count that `auto` resolves to.
std::string describe_backend();

}  // namespace xmutest
