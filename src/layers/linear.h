#pragma once

#include <memory>
#include <optional>

#include "ops/dropout.h"
#include "ops/int8_matmul.h"
#include "ops/nf4.h"

namespace xmutest {

enum class Activation : uint8_t { none, gelu, gelu_tanh };

/// The LoRA matrices of the layers that are fused into one matmul.
struct LoraAdapter {
  /// The A matrices, concatenated: [num_layers * rank, in_features].
  Tensor lora_a;
  /// The B matrix of each layer: [out_features of that layer, rank].
  std::vector<Tensor> lora_b;
  double scaling = 0;
  double dropout = 0;
};

/// Returns a[m, k] b[k, n], using the fastest library for the backend and the dtype.
Tensor matmul(const Tensor& a, const Tensor& b, const Backend& backend);

/// A linear layer with optional LoRA, NF4 or int8 weights. It casts its input to the weight's dtype.
class Linear {
 public:
  Linear() = default;
  /// `weight` is [out_features, in_features], and `bias` is fp32 or undefined. The weight is packed for oneDNN if no
  /// parameter of the layer requires a gradient.
  Linear(Tensor weight, Tensor bias, const Backend& backend, LoraAdapter adapter = {});
  Linear(Nf4Tensor weight, Tensor bias, LoraAdapter adapter, const Backend& backend);

  /// `x` is [num_tokens, in_features]. `seed_generator` seeds the LoRA dropout.
  Tensor operator()(const Tensor& x, Activation activation = Activation::none,
                    const SeedGenerator& seed_generator = nullptr) const;

  /// Quantizes the layer to int8, calibrated on its most recent input. Requires an int8 backend.
  void quantize();
  /// Enables gradients for the input of a packed layer, by also packing the transposed weight.
  void enable_input_gradients();
  /// Returns the size of the weight, excluding the bias and the adapter.
  [[nodiscard]] size_t get_weight_bytes() const;

 private:
  [[nodiscard]] Tensor forward_with_lora(const Tensor& x, const SeedGenerator& seed_generator) const;

  Tensor weight_;
  Tensor bias_;
  Tensor transposed_weight_;
  Nf4Tensor nf4_weight_;
  LoraAdapter adapter_;
  /// `backend_.dtype` is the dtype in which this layer computes.
  Backend backend_;
  /// The calibration input. Non-null only with an int8 backend, until `quantize` is called.
  std::shared_ptr<Tensor> last_input_;
  std::optional<QuantizedLinear> quantized_linear_;
};

}  // namespace xmutest
