#include "layer_norm.h"

#include <cmath>

#include "simd.h"

// ATen operators would make four passes over memory in each of forward and backward. The fused CPU kernel makes one.
namespace xmutest {
namespace {

struct CpuAddLayerNorm : torch::autograd::Function<CpuAddLayerNorm> {
  static variable_list forward(AutogradContext* context, const Tensor& x, const Tensor& residual, const Tensor& weight,
                               const Tensor& bias, double epsilon, DropoutParams dropout, bool is_training) {
    const int64_t hidden_size = x.size(1);
    const Tensor fp32_output = at::empty_like(residual);
    const Tensor low_precision_output = at::empty_like(x);
    const Tensor normalized_input = is_training ? at::empty_like(x) : low_precision_output;
    const Tensor rstds = at::empty({x.size(0)}, at::kFloat);
    dispatch_dtype(x, [&]<class T>(T /*type_tag*/) {
      parallel_for_simd(x.size(0), hidden_size, [&](int64_t begin, int64_t end) {
        const DropoutMask mask(dropout.rate, dropout.seed);
        const float* weight_data = get_data_pointer<float>(weight);
        const float* bias_data = get_data_pointer<float>(bias);
        const T* x_data = get_data_pointer<T>(x);
        const float* residual_data = get_data_pointer<float>(residual);
        auto* y = get_data_pointer<float>(fp32_output);
        T* y_low_precision = get_data_pointer<T>(low_precision_output);
        T* y_normalized = get_data_pointer<T>(normalized_input);
        for (int64_t row_offset = begin * hidden_size; row_offset < end * hidden_size; row_offset += hidden_size) {
          const auto compute_row_mean = [&](const auto& compute_term) {
            return sum_terms(hidden_size, [&](int64_t j) { return compute_term(row_offset + j); }) /
                   static_cast<float>(hidden_size);
          };
          const float mean =
              mask.is_active()
                  ? compute_row_mean([=](int64_t i) { return y[i] = to_float(x_data[i]) * mask(i) + residual_data[i]; })
                  : compute_row_mean([=](int64_t i) { return y[i] = to_float(x_data[i]) + residual_data[i]; });
          const float variance = compute_row_mean([=](int64_t i) { return (y[i] - mean) * (y[i] - mean); });
          const float rstd = get_data_pointer<float>(rstds)[row_offset / hidden_size] =
              1 / std::sqrt(variance + static_cast<float>(epsilon));
          for (int64_t i = row_offset; is_training && i < row_offset + hidden_size; ++i) {
            y_normalized[i] = from_float<T>((y[i] - mean) * rstd);
          }
#pragma omp simd
          for (int64_t j = 0; j < hidden_size; ++j) {
            const float value = (y[row_offset + j] - mean) * rstd * weight_data[j] + bias_data[j];
            y[row_offset + j] = value;
            y_low_precision[row_offset + j] = from_float<T>(value);
          }
        }
      });
    });
    if (is_training) context->save_for_backward({normalized_input, rstds, weight});
    dropout.save(context);
    return {fp32_output, low_precision_output};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const variable_list saved_tensors = context->get_saved_variables();
    const DropoutParams dropout = DropoutParams::load(context);
    const int64_t hidden_size = saved_tensors[0].size(1);
    const Tensor d_fp32 = grad_outputs[0].contiguous();
    const Tensor d_low_precision = grad_outputs[1].contiguous();
    const Tensor d_x = at::empty_like(d_low_precision);
    const Tensor d_residual = at::empty_like(d_fp32);
    Tensor d_weight_and_bias;
    dispatch_dtype(d_x, [&]<class T>(T /*type_tag*/) {
      d_weight_and_bias = sum_rows(d_x.size(0), 2 * hidden_size, [&](int64_t row, float* parameter_gradient_sums) {
        const DropoutMask mask(dropout.rate, dropout.seed);
        const int64_t row_offset = row * hidden_size;
        const T* normalized_input = get_data_pointer<T>(saved_tensors[0]) + row_offset;
        const float rstd = get_data_pointer<float>(saved_tensors[1])[row];
        const float* weight_data = get_data_pointer<float>(saved_tensors[2]);
        const float* d_fp32_row = get_data_pointer<float>(d_fp32) + row_offset;
        const T* d_low_precision_row = get_data_pointer<T>(d_low_precision) + row_offset;
        float* d_sum = get_data_pointer<float>(d_residual) + row_offset;
        T* d_x_row = get_data_pointer<T>(d_x) + row_offset;
        const float inverse_size = 1 / static_cast<float>(hidden_size);
        const float mean = inverse_size * sum_terms(hidden_size, [=](int64_t j) {
                             const float d_y = d_fp32_row[j] + to_float(d_low_precision_row[j]);
                             parameter_gradient_sums[j] += d_y * to_float(normalized_input[j]);
                             parameter_gradient_sums[hidden_size + j] += d_y;
                             return d_sum[j] = d_y * weight_data[j];
                           });
        const float projection =
            inverse_size * sum_terms(hidden_size, [=](int64_t j) { return d_sum[j] * to_float(normalized_input[j]); });
#pragma omp simd
        for (int64_t j = 0; j < hidden_size; ++j) {
          d_sum[j] = rstd * (d_sum[j] - mean - projection * to_float(normalized_input[j]));
          d_x_row[j] = from_float<T>(d_sum[j] * mask(row_offset + j));
        }
      });
    });
    return {d_x, d_residual, d_weight_and_bias.slice(0, 0, hidden_size), d_weight_and_bias.slice(0, hidden_size), {},
            {},  {}};
  }
};

}  // namespace

HiddenStates add_layer_norm(const Tensor& x, const Tensor& residual, const LayerNorm& norm, DropoutParams dropout,
                            const Backend& backend) {
  if (!backend.use_cpu_kernels) {
    const Tensor fp32_output = norm(apply_dropout(x, dropout, backend) + residual);
    return {.fp32 = fp32_output, .low_precision = fp32_output.to(backend.dtype)};
  }
  const variable_list outputs =
      CpuAddLayerNorm::apply(x, residual, norm.weight, norm.bias, norm.epsilon, dropout, at::GradMode::is_enabled());
  return {.fp32 = outputs[0], .low_precision = outputs[1]};
}

}  // namespace xmutest
