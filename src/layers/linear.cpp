#include "linear.h"

#include "ops/autograd_utils.h"
#include "ops/onednn.h"
#include "ops/simd.h"

namespace xmutest {
namespace {

bool uses_onednn(const Backend& backend) {
  return backend.use_cpu_kernels && onednn::is_available();
}

/// Returns x weightᵀ + bias. The result is differentiable only when oneDNN is not used.
Tensor apply_weight(const Tensor& x, const Tensor& weight, const Tensor& bias, bool apply_gelu,
                    const Backend& backend) {
  if (uses_onednn(backend))
    return onednn::linear(x, weight, bias.defined() ? std::optional(bias) : std::nullopt, apply_gelu);
  const Tensor y = at::linear(x, weight, bias.defined() ? bias.to(x.scalar_type()) : bias);
  return apply_gelu ? at::gelu(y) : y;
}

/// Applies GELU to `y` in place, and returns its derivative at each input value.
Tensor apply_gelu_in_place(const Tensor& y) {
  Tensor derivatives = at::empty_like(y);
  dispatch_dtype(y, [&]<class T>(T /*type_tag*/) {
    parallel_for_simd(y.numel(), 1, [&](int64_t begin, int64_t end) {
      T* y_data = get_data_pointer<T>(y);
      T* derivative_data = get_data_pointer<T>(derivatives);
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) {
        const float x = to_float(y_data[i]);
        y_data[i] = from_float<T>(gelu(x));
        derivative_data[i] = from_float<T>(gelu_derivative(x));
      }
    });
  });
  return derivatives;
}

/// The autograd wrapper for oneDNN's linear operator, which has no derivative. If the packed `transposed_weight` is
/// defined, the layer is frozen and only `x` gets a gradient.
struct OnednnLinear : torch::autograd::Function<OnednnLinear> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        bool apply_gelu, const Tensor* transposed_weight) {
    Tensor y = onednn::linear(x, weight, bias, false);
    const bool is_frozen = transposed_weight->defined();
    context->save_for_backward({is_frozen ? Tensor() : x, is_frozen ? *transposed_weight : weight,
                                apply_gelu ? apply_gelu_in_place(y) : Tensor()});
    return y;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const variable_list saved_tensors = context->get_saved_variables();
    const Tensor d_output = grad_outputs[0].contiguous();
    const Tensor d_y = saved_tensors[2].defined() ? at::empty_like(d_output) : d_output;
    const int64_t out_features = d_y.size(1);
    Tensor d_bias;
    dispatch_dtype(d_y, [&]<class T>(T /*type_tag*/) {
      d_bias = sum_rows(d_y.size(0), out_features, [&](int64_t row, float* bias_gradient_sums) {
        T* d_y_row = get_data_pointer<T>(d_y) + row * out_features;
        if (saved_tensors[2].defined()) {
          const T* derivatives = get_data_pointer<T>(saved_tensors[2]) + row * out_features;
          const T* d_output_row = get_data_pointer<T>(d_output) + row * out_features;
          for (int64_t j = 0; j < out_features; ++j)
            d_y_row[j] = from_float<T>(to_float(d_output_row[j]) * to_float(derivatives[j]));
        }
        for (int64_t j = 0; j < out_features; ++j) bias_gradient_sums[j] += to_float(d_y_row[j]);
      });
    });
    if (!saved_tensors[0].defined())
      return {onednn::linear(d_y, saved_tensors[1], std::nullopt, false), {}, {}, {}, {}};
    return {matmul(d_y, saved_tensors[1], {}), matmul(d_y.t(), saved_tensors[0], {}), d_bias, {}, {}};
  }
};

}  // namespace

// at::mm dispatches bf16 to oneDNN but fp32 to MKL, which is half as fast on AMD CPUs.
Tensor matmul(const Tensor& a, const Tensor& b, const Backend& backend) {
  const bool use_onednn = a.scalar_type() == at::kFloat && uses_onednn(backend);
  return use_onednn ? onednn::linear(a, b.is_contiguous() ? b.t() : b.contiguous().t(), std::nullopt, false)
                    : at::mm(a, b);
}

Linear::Linear(Tensor weight, Tensor bias, const Backend& backend, LoraAdapter adapter)
    : weight_(std::move(weight)), bias_(std::move(bias)), adapter_(std::move(adapter)), backend_(backend) {
  backend_.dtype = weight_.scalar_type();
  if (backend.use_int8) {
    last_input_ = std::make_shared<Tensor>();
    return;
  }
  if (!uses_onednn(backend) || (adapter_.lora_a.defined() ? adapter_.lora_a : weight_).requires_grad()) return;
  // For inference, B is concatenated to the weight's columns, which saves a pass over the output.
  if (adapter_.lora_a.defined()) {
    weight_ = at::cat({weight_, at::block_diag(std::exchange(adapter_.lora_b, {})) * adapter_.scaling}, 1);
    adapter_.lora_a = onednn::pack_weight(adapter_.lora_a);
  }
  weight_ = onednn::pack_weight(weight_);
}

Linear::Linear(Nf4Tensor weight, Tensor bias, LoraAdapter adapter, const Backend& backend)
    : bias_(std::move(bias)), nf4_weight_(std::move(weight)), adapter_(std::move(adapter)), backend_(backend) {}

void Linear::quantize() {
  quantized_linear_.emplace(weight_, bias_, *last_input_);
  last_input_.reset();
  weight_.reset();
}

void Linear::enable_input_gradients() {
  if (weight_.defined() && weight_.is_mkldnn() && !transposed_weight_.defined())
    transposed_weight_ = onednn::pack_weight(weight_.to_dense().t().contiguous());
}

size_t Linear::get_weight_bytes() const {
  if (!weight_.defined()) return nf4_weight_.codes.nbytes() + nf4_weight_.scales.nbytes();
  return static_cast<size_t>(weight_.numel() * weight_.element_size());
}

// An NF4 weight is dequantized for each matmul, in both the forward and the backward pass, and is never kept.
Tensor Linear::forward_with_lora(const Tensor& x, const SeedGenerator& seed_generator) const {
  const auto apply_linear = [&](const Tensor& input, const Tensor& matrix, const Tensor& bias) {
    return apply_weight(input, matrix, bias, false, backend_);
  };
  if (adapter_.lora_b.empty())
    return apply_linear(at::cat({x, apply_linear(x, adapter_.lora_a, {})}, 1), weight_, bias_);
  const auto get_weight = [this] { return weight_.defined() ? weight_ : nf4_weight_.dequantize(backend_); };
  const Tensor base_output = apply_custom_vjp(
      x, [&](const Tensor& input) { return apply_linear(input, get_weight(), bias_); },
      [this, get_weight](const Tensor& grad_output) {
        return matmul(grad_output.contiguous(), get_weight(), backend_);
      });
  const Tensor low_rank_states =
      apply_dropout(x, make_dropout_params(adapter_.dropout, seed_generator), backend_).mm(adapter_.lora_a.t());
  const Tensor stacked_lora_b = adapter_.lora_b.size() == 1 ? adapter_.lora_b[0] : at::block_diag(adapter_.lora_b);
  return base_output.addmm_(low_rank_states * adapter_.scaling, stacked_lora_b.t());
}

Tensor Linear::operator()(const Tensor& x, Activation activation, const SeedGenerator& seed_generator) const {
  if (activation == Activation::gelu_tanh) return at::gelu((*this)(x, Activation::none, seed_generator), "tanh");
  const bool apply_gelu = activation == Activation::gelu;
  if (quantized_linear_) return (*quantized_linear_)(x, apply_gelu);
  const Tensor input = x.to(backend_.dtype);
  if (adapter_.lora_a.defined())
    return apply_gelu ? at::gelu(forward_with_lora(input, seed_generator)) : forward_with_lora(input, seed_generator);
  if (last_input_) *last_input_ = input;
  if (!at::GradMode::is_enabled() || !uses_onednn(backend_))
    return apply_weight(input, weight_, bias_, apply_gelu, backend_);
  const Tensor bias = bias_.defined() ? bias_ : at::zeros({weight_.size(0)});
  return OnednnLinear::apply(input, weight_, bias, apply_gelu, &transposed_weight_);
}

}  // namespace xmutest
