#pragma once

#include <string>
#include <vector>

#include "linear.h"
#include "ops/layer_norm.h"
#include "runtime/weight_source.h"
#include "xmutest/runtime/layer_configs.h"

namespace xmutest {

/// The suffixes that `peft` appends to a layer's name for the LoRA matrices A and B.
inline constexpr const char* kLoraASuffix = ".lora_A.weight";
inline constexpr const char* kLoraBSuffix = ".lora_B.weight";

/// Loads weights from a `WeightSource` and, if `trainable`, records them in `parameters`. With LoRA, only the adapter
/// weights are parameters.
class WeightLoader {
 public:
  /// A layer's name and its number of outputs.
  using LayerSpec = std::pair<std::string, int64_t>;
  /// A weight of a trainable model that is not trained.
  struct FrozenWeight {
    std::string name;
    std::vector<int64_t> shape;
  };

  WeightLoader(const WeightSource& source, const Backend& backend, bool trainable, const LoraConfig& lora_config = {})
      : source_(source), backend_(backend), trainable_(trainable), lora_config_(lora_config) {}

  Tensor load_tensor(const std::string& name, at::IntArrayRef shape);
  /// Records the already loaded fp32 tensor `value` as a parameter, if the base weights are trained.
  void register_parameter(const std::string& name, const Tensor& value);
  LayerNorm load_layer_norm(const std::string& name, int64_t hidden_size, double epsilon);
  /// Fuses `layer_specs` into one linear layer. If they are trained, they must have the same output size.
  Linear load_linear(const std::vector<LayerSpec>& layer_specs, int64_t in_features, bool has_bias = true);
  Linear load_linear(const std::string& name, int64_t out_features, int64_t in_features) {
    return load_linear({LayerSpec(name, out_features)}, in_features);
  }

  std::vector<Parameter> parameters;
  std::vector<FrozenWeight> frozen_weights;

 private:
  /// Reads the tensor `name + suffix` of each layer and concatenates them along dimension 0. The tensors are vectors if
  /// `in_features` is 0.
  Tensor load_stacked_tensor(const std::vector<LayerSpec>& layer_specs, const char* suffix, int64_t in_features,
                             at::ScalarType dtype, bool requires_grad);
  [[nodiscard]] bool trains_base_weights() const { return trainable_ && lora_config_.rank == 0; }

  const WeightSource& source_;
  Backend backend_;
  bool trainable_;
  LoraConfig lora_config_;
};

}  // namespace xmutest
