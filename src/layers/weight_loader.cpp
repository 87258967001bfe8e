#include "weight_loader.h"

namespace xmutest {

Tensor WeightLoader::load_stacked_tensor(const std::vector<LayerSpec>& layer_specs, const char* suffix,
                                         int64_t in_features, at::ScalarType dtype, bool requires_grad) {
  std::vector<std::string> names;
  std::vector<Tensor> layer_tensors;
  for (const auto& [name, out_features] : layer_specs) {
    const std::vector<int64_t> shape =
        in_features == 0 ? std::vector{out_features} : std::vector{out_features, in_features};
    layer_tensors.push_back(source_.read(names.emplace_back(name + suffix), shape));
    if (trainable_ && !requires_grad) frozen_weights.push_back({.name = names.back(), .shape = shape});
  }
  const Tensor master_weight =
      (layer_tensors.size() == 1 ? layer_tensors[0] : at::cat(layer_tensors)).to(backend_.device);
  Tensor value = master_weight.to(dtype);
  if (requires_grad) {
    parameters.push_back({.names = std::move(names), .value = value, .master = master_weight.variable_data()});
    value.set_requires_grad(true);
  }
  return value;
}

Tensor WeightLoader::load_tensor(const std::string& name, at::IntArrayRef shape) {
  return load_stacked_tensor({LayerSpec(name, shape[0])}, "", shape.size() == 1 ? 0 : shape[1], at::kFloat,
                             trains_base_weights());
}

void WeightLoader::register_parameter(const std::string& name, const Tensor& value) {
  if (!trains_base_weights()) return;
  parameters.push_back({.names = {name}, .value = value, .master = value.variable_data()});
  value.set_requires_grad(true);
}

LayerNorm WeightLoader::load_layer_norm(const std::string& name, int64_t hidden_size, double epsilon) {
  return {.weight = load_tensor(name + ".weight", {hidden_size}),
          .bias = load_tensor(name + ".bias", {hidden_size}),
          .epsilon = epsilon};
}

Linear WeightLoader::load_linear(const std::vector<LayerSpec>& layer_specs, int64_t in_features, bool has_bias) {
  Tensor weight = load_stacked_tensor(layer_specs, ".weight", in_features,
                                      lora_config_.use_nf4 ? at::kFloat : backend_.dtype, trains_base_weights());
  Tensor bias = has_bias ? load_stacked_tensor(layer_specs, ".bias", 0, at::kFloat, trains_base_weights()) : Tensor();
  if (lora_config_.rank == 0) return {std::move(weight), std::move(bias), backend_};
  std::vector<LayerSpec> lora_a_specs = layer_specs;
  for (LayerSpec& layer_spec : lora_a_specs) layer_spec.second = lora_config_.rank;
  LoraAdapter adapter{
      .lora_a = load_stacked_tensor(lora_a_specs, kLoraASuffix, in_features, backend_.dtype, trainable_),
      .scaling = lora_config_.get_scaling(),
      .dropout = lora_config_.dropout};
  for (const LayerSpec& layer_spec : layer_specs)
    adapter.lora_b.push_back(
        load_stacked_tensor({layer_spec}, kLoraBSuffix, lora_config_.rank, backend_.dtype, trainable_));
  if (lora_config_.use_nf4) return {Nf4Tensor::quantize(weight), std::move(bias), std::move(adapter), backend_};
  return {std::move(weight), std::move(bias), backend_, std::move(adapter)};
}

}  // namespace xmutest
