#include "int8_matmul.h"

#include <cmath>
#include <limits>

#include "onednn.h"
#include "runtime/backend.h"
#include "simd.h"

namespace xmutest {
namespace {

/// Without VNNI, pairs of products are accumulated in 16 bits, so activations are limited to 7 bits to avoid
/// saturation.
float get_max_quantized_value() {
  static const float max_value = cpu_has_vnni() ? 255 : 127;
  return max_value;
}

/// Per token: the dequantized value of q is `midpoint + scale * (q - get_max_quantized_value() / 2)`.
struct QuantizationParams {
  float midpoint;
  float scale;
};

template <class T, int VectorWidth>
QuantizationParams quantize_row(const T* row, const float* channel_means, const float* channel_scales,
                                int64_t element_count, uint8_t* quantized_values) {
  const auto get_smoothed_value = [=](int64_t i) { return (to_float(row[i]) - channel_means[i]) * channel_scales[i]; };
  std::array<float, VectorWidth> lane_minima{};
  std::array<float, VectorWidth> lane_maxima{};
  const auto update_min_max = [&](size_t lane, float x) {
    const float lane_min = lane_minima[lane];
    const float lane_max = lane_maxima[lane];
    lane_minima[lane] = x < lane_min ? x : lane_min;
    lane_maxima[lane] = x > lane_max ? x : lane_max;
  };
  int64_t offset = 0;
  for (; offset + VectorWidth <= element_count; offset += VectorWidth) {
#pragma omp simd
    for (size_t lane = 0; lane < VectorWidth; ++lane)
      update_min_max(lane, get_smoothed_value(offset + static_cast<int64_t>(lane)));
  }
  for (; offset < element_count; ++offset) update_min_max(0, get_smoothed_value(offset));

  float min_value = 0;
  float max_value = 0;
#pragma omp simd reduction(min : min_value) reduction(max : max_value)
  for (size_t lane = 0; lane < VectorWidth; ++lane) {
    min_value = lane_minima[lane] < min_value ? lane_minima[lane] : min_value;
    max_value = lane_maxima[lane] > max_value ? lane_maxima[lane] : max_value;
  }
  const float scale = std::max(max_value - min_value, 1e-20F) / get_max_quantized_value();
  const float inverse_scale = 1 / scale;
#pragma omp simd
  for (int64_t i = 0; i < element_count; ++i)
    quantized_values[i] =
        static_cast<uint8_t>(static_cast<int32_t>(std::nearbyint((get_smoothed_value(i) - min_value) * inverse_scale)));
  return {.midpoint = (min_value + max_value) / 2, .scale = scale};
}

}  // namespace

QuantizedLinear::QuantizedLinear(const Tensor& weight, const Tensor& bias, const Tensor& calibration_input)
    : dtype_(weight.scalar_type()) {
  const Tensor input = calibration_input.to(at::kFloat);
  channel_means_ = input.mean(0);
  // The square root splits each channel's scale between the activations and the weight. The clamp keeps channels with a
  // low variance in the calibration input from being amplified.
  const Tensor channel_stddevs = (input - channel_means_).square().mean(0).sqrt();
  channel_scales_ = (channel_stddevs / (channel_stddevs.median() + 1e-12)).clamp_min(1).rsqrt();

  Tensor scaled_weight = weight.to(at::kFloat, false, /*copy=*/true);
  bias_ = bias + at::mv(scaled_weight, channel_means_);
  scaled_weight.div_(channel_scales_);
  weight_scales_ = at::maximum(-scaled_weight.amin(1), scaled_weight.amax(1)).clamp_min(1e-20) / 127;
  scaled_weight.div_(weight_scales_.unsqueeze(1)).round_();
  weight_sums_ = scaled_weight.sum(1) * weight_scales_;
  zero_point_correction_ = weight_sums_ * (-get_max_quantized_value() / 2);
  weight_ = onednn::pack_int8_weight(scaled_weight.to(at::kChar));
}

Tensor QuantizedLinear::operator()(const Tensor& x, bool apply_gelu) const {
  const int64_t row_count = x.size(0);
  const int64_t in_features = x.size(1);
  const int64_t out_features = bias_.size(0);
  const Tensor quantized_values = at::empty({row_count, in_features}, at::kByte);
  std::vector<QuantizationParams> row_params(static_cast<size_t>(row_count));
  dispatch_dtype(x, [&]<class T>(T /*type_tag*/) {
    parallel_for_simd(row_count, in_features, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        row_params[static_cast<size_t>(row)] =
            quantize_row<T, 32>(get_data_pointer<T>(x) + row * in_features, get_data_pointer<float>(channel_means_),
                                get_data_pointer<float>(channel_scales_), in_features,
                                get_data_pointer<uint8_t>(quantized_values) + row * in_features);
      }
    });
  });

  // Subtracting the zero point inside the matmul keeps its output accurate in bf16, which halves the cache footprint.
  Tensor result = onednn::linear_int8(quantized_values, weight_, weight_scales_, zero_point_correction_, dtype_);
  const auto dequantize_output = [&](auto activation) {
    dispatch_dtype(result, [&]<class T>(T /*type_tag*/) {
      parallel_for_simd(row_count, out_features, [&](int64_t begin, int64_t end) {
        const float* weight_sums = get_data_pointer<float>(weight_sums_);
        const float* bias = get_data_pointer<float>(bias_);
        for (int64_t row = begin; row < end; ++row) {
          const auto [midpoint, scale] = row_params[static_cast<size_t>(row)];
          T* y = get_data_pointer<T>(result) + row * out_features;
          for (int64_t j = 0; j < out_features; ++j)
            y[j] = from_float<T>(activation(scale * to_float(y[j]) + midpoint * weight_sums[j] + bias[j]));
        }
      });
    });
  };
  if (apply_gelu) {
    dequantize_output([](float value) { return xmutest::gelu(value); });
  } else {
    dequantize_output([](float value) { return value; });
  }
  return result;
}

}  // namespace xmutest
