#include "decoder_ops.h"

#include "autograd_utils.h"
#include "simd.h"

// Composed from ATen operators, these three take nearly as long as the matmuls of a small decoder.
namespace xmutest {
namespace {

/// Calls `kernel(row, type_tag)` for each row of `out`, with SIMD dispatch. `type_tag` has the element type of
/// `dtype_source`. Returns `out`.
template <class Kernel>
Tensor compute_rows(Tensor out, const Tensor& dtype_source, const Kernel& kernel) {
  dispatch_dtype(dtype_source, [&](auto type_tag) {
    parallel_for_simd(out.size(0), out.size(1), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) kernel(row, type_tag);
    });
  });
  return out;
}

template <class T>
T* get_row_pointer(const Tensor& tensor, int64_t row) {
  return get_data_pointer<T>(tensor) + row * tensor.stride(0);
}

float compute_inverse_rms(const float* values, int64_t hidden_size, double epsilon) {
  const float sum_of_squares = sum_terms(hidden_size, [=](int64_t j) { return values[j] * values[j]; });
  return 1 / std::sqrt(sum_of_squares / static_cast<float>(hidden_size) + static_cast<float>(epsilon));
}

/// `direction` is 1 for the rotation and -1 for its inverse, which the backward pass uses.
Tensor apply_rotary_cpu(const Tensor& qkv, const Tensor& cos_sin, int64_t num_heads, float direction) {
  const Tensor out = qkv.clone(at::MemoryFormat::Contiguous);
  const int64_t half_dim = cos_sin.size(2);
  return compute_rows(out, out, [&]<class T>(int64_t row, T /*type_tag*/) {
    const float* cosines = get_row_pointer<float>(cos_sin, row);
    T* head_data = get_row_pointer<T>(out, row);
    for (int64_t head_index = 0; head_index < num_heads; ++head_index, head_data += 2 * half_dim) {
#pragma omp simd
      for (int64_t j = 0; j < half_dim; ++j) {
        const float x1 = to_float(head_data[j]);
        const float x2 = to_float(head_data[half_dim + j]);
        const float sine = direction * cosines[half_dim + j];
        head_data[j] = from_float<T>(x1 * cosines[j] - x2 * sine);
        head_data[half_dim + j] = from_float<T>(x2 * cosines[j] + x1 * sine);
      }
    }
  });
}

}  // namespace

Tensor rms_norm(const Tensor& x, const Tensor& weight, double epsilon, const Backend& backend) {
  const int64_t hidden_size = x.size(1);
  if (!backend.use_cpu_kernels) return at::rms_norm(x, {hidden_size}, weight, epsilon).to(backend.dtype);
  const auto compute_forward = [&](const Tensor& input) {
    const Tensor out = at::empty(input.sizes(), backend.dtype);
    return compute_rows(out, out, [&]<class T>(int64_t row, T /*type_tag*/) {
      const float* input_row = get_row_pointer<float>(input, row);
      const float* weights = get_data_pointer<float>(weight);
      const float inverse_rms = compute_inverse_rms(input_row, hidden_size, epsilon);
      T* output_row = get_row_pointer<T>(out, row);
#pragma omp simd
      for (int64_t j = 0; j < hidden_size; ++j) output_row[j] = from_float<T>(input_row[j] * inverse_rms * weights[j]);
    });
  };
  return apply_custom_vjp(x, compute_forward, [x, weight, epsilon, hidden_size](const Tensor& grad_output) {
    const Tensor d_y = grad_output.contiguous();
    const Tensor d_x = at::empty_like(x);
    return compute_rows(d_x, d_y, [&]<class T>(int64_t row, T /*type_tag*/) {
      const float* input_row = get_row_pointer<float>(x, row);
      const float* weights = get_data_pointer<float>(weight);
      const T* grad_row = get_row_pointer<T>(d_y, row);
      const float inverse_rms = compute_inverse_rms(input_row, hidden_size, epsilon);
      const float projection =
          sum_terms(hidden_size, [=](int64_t j) { return to_float(grad_row[j]) * weights[j] * input_row[j]; }) *
          inverse_rms * inverse_rms / static_cast<float>(hidden_size);
      auto* output_row = get_row_pointer<float>(d_x, row);
#pragma omp simd
      for (int64_t j = 0; j < hidden_size; ++j)
        output_row[j] = inverse_rms * (to_float(grad_row[j]) * weights[j] - projection * input_row[j]);
    });
  });
}

Tensor apply_rotary_embedding(const Tensor& qkv, const Tensor& cos_sin, int64_t num_heads, const Backend& backend) {
  if (backend.use_cpu_kernels) {
    return apply_custom_vjp(
        qkv, [&](const Tensor& input) { return apply_rotary_cpu(input, cos_sin, num_heads, 1); },
        [cos_sin, num_heads](const Tensor& grad_output) {
          return apply_rotary_cpu(grad_output, cos_sin, num_heads, -1);
        });
  }
  const int64_t rotary_size = 2 * num_heads * cos_sin.size(2);
  const std::vector<Tensor> head_halves = qkv.slice(1, 0, rotary_size).unflatten(1, {num_heads, 2, -1}).unbind(2);
  const std::vector<Tensor> cos_and_sin = cos_sin.chunk(2, 1);
  const Tensor rotated_heads = at::cat({head_halves[0] * cos_and_sin[0] - head_halves[1] * cos_and_sin[1],
                                        head_halves[1] * cos_and_sin[0] + head_halves[0] * cos_and_sin[1]},
                                       2);
  return at::cat({rotated_heads.flatten(1).to(backend.dtype), qkv.slice(1, rotary_size)}, 1);
}

Tensor silu_and_mul(const Tensor& x, const Backend& backend) {
  const int64_t intermediate_size = x.size(1) / 2;
  if (!backend.use_cpu_kernels) return at::silu(x.slice(1, 0, intermediate_size)) * x.slice(1, intermediate_size);
  const auto compute_forward = [&](const Tensor& input) {
    const Tensor out = input.new_empty({input.size(0), intermediate_size});
    return compute_rows(out, out, [&]<class T>(int64_t row, T /*type_tag*/) {
      const T* input_row = get_row_pointer<T>(input, row);
      T* output_row = get_row_pointer<T>(out, row);
#pragma omp simd
      for (int64_t j = 0; j < intermediate_size; ++j)
        output_row[j] = from_float<T>(to_float(input_row[j]) * sigmoid(to_float(input_row[j])) *
                                      to_float(input_row[intermediate_size + j]));
    });
  };
  return apply_custom_vjp(x, compute_forward, [x, intermediate_size](const Tensor& grad_output) {
    const Tensor d_y = grad_output.contiguous();
    const Tensor d_x = at::empty_like(x);
    return compute_rows(d_x, d_x, [&]<class T>(int64_t row, T /*type_tag*/) {
      const T* input_row = get_row_pointer<T>(x, row);
      const T* grad_row = get_row_pointer<T>(d_y, row);
      T* output_row = get_row_pointer<T>(d_x, row);
#pragma omp simd
      for (int64_t j = 0; j < intermediate_size; ++j) {
        const float value = to_float(input_row[j]);
        const float sigmoid_value = sigmoid(value);
        output_row[j] = from_float<T>(to_float(grad_row[j]) * to_float(input_row[intermediate_size + j]) *
                                      sigmoid_value * (1 + value * (1 - sigmoid_value)));
        output_row[intermediate_size + j] = from_float<T>(to_float(grad_row[j]) * value * sigmoid_value);
      }
    });
  });
}

}  // namespace xmutest
