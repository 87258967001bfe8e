#pragma once

#include <memory>

#include "layers/sequence_model.h"
#include "neural_classifier.h"
#include "xmutest/inference/device_options.h"
#include "xmutest/runtime/gpu_properties.h"

// Backend setup shared by inference and training.
namespace xmutest {

/// Returns the dtype of the matmuls on `gpu`. Throws if `precision` is bf16 and `gpu` does not support it.
at::ScalarType resolve_gpu_dtype(Precision precision, const GpuProperties& gpu);

/// Resolves `auto` values, checks that the device and the precision are available, and sets LibTorch's thread count.
Backend create_backend(const DeviceOptions& device_options);
/// Replaces the precision `int8` with `auto`, for models that cannot be quantized.
DeviceOptions disable_int8(DeviceOptions device_options);

std::string get_precision_name(const Backend& backend);

std::vector<Sequence> make_sequences(std::span<const TokenIds> windows);

/// Wraps `model` for `NeuralClassifier`. The `compute_attributions` callback is left null.
NeuralClassifier::ModelCallbacks make_model_callbacks(const std::shared_ptr<const SequenceModel>& model,
                                                      size_t max_tokens);

}  // namespace xmutest
