#pragma once

#include <memory>

#include "runtime/weight_source.h"
#include "xmutest/hub/state_dict.h"

namespace xmutest {

/// Reads `stored_tensor` as a contiguous fp32 tensor.
Tensor read_tensor(const StoredTensor& stored_tensor);
/// These three serialize tensors as fp32.
void write_floats(const TensorToSave::Sink& sink, const Tensor& tensor);
TensorToSave prepare_for_saving(std::string name, const Tensor& tensor);
std::vector<TensorToSave> prepare_for_saving(std::span<const Parameter> parameters);
/// Returns the fp32 master weights by stored name, with fused parameters split into their original tensors.
std::vector<std::pair<std::string, Tensor>> get_named_weights(std::span<const Parameter> parameters);

bool is_adapter_weight(const std::string& name);

/// Maps a model's weight names to those in its files.
struct WeightNameMap {
  std::function<std::string(const std::string&)> get_stored_name = std::identity();
  /// The base model prefix, such as "bert.", which the files of a model without a head omit.
  std::string prefix;
};

/// Returns the weights of the model in `directory`. If `initializer` is not null, it supplies the output layer, the
/// token classification head, and the head's dense layer if `state_dict` has none.
std::shared_ptr<const WeightSource> make_file_weights(const fs::path& directory, StateDict state_dict,
                                                      WeightNameMap name_map,
                                                      std::shared_ptr<const WeightSource> initializer = nullptr);
/// Returns `source` plus newly initialized LoRA adapters. B is zero, so the model's outputs are unchanged.
std::shared_ptr<const WeightSource> add_lora_adapters(std::shared_ptr<const WeightSource> source, uint64_t seed);

/// Returns randomly initialized weights: Glorot uniform for the RNN and CNN classifiers, `peft`'s initialization for
/// adapters, and BERT's otherwise.
std::shared_ptr<const WeightSource> make_random_weights(uint64_t seed);

}  // namespace xmutest
