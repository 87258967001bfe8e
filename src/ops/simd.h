#pragma once

#include <ATen/Version.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runtime/torch.h"

// Utilities for the CPU kernels, which are auto-vectorized loops compiled once for each instruction set.
namespace xmutest {

/// The number of floats in a SIMD register, passed to a kernel as a tag argument.
template <int Count>
using LaneCount = std::integral_constant<int, Count>;

#ifdef __x86_64__
template <class Kernel>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] void run_avx512(const Kernel& kernel) {
  kernel(LaneCount<16>());
}

template <class Kernel>
[[gnu::target("avx2,fma"), gnu::flatten]] void run_avx2(const Kernel& kernel) {
  kernel(LaneCount<8>());
}
#endif

/// Calls `kernel(LaneCount<N>())`, compiled for the instruction set that ATen selected for its own kernels.
template <class Kernel>
void dispatch_simd(const Kernel& kernel) {
#ifdef __x86_64__
  static const std::string capability = at::get_cpu_capability();
  if (capability == "AVX512") return run_avx512(kernel);
  if (capability == "AVX2") return run_avx2(kernel);
#endif
  kernel(LaneCount<4>());
}

/// Calls `kernel(begin, end)` in parallel, with SIMD dispatch, for subranges of [0, item_count). `item_size` is the
/// number of elements per item, and determines the grain size.
template <class Kernel>
void parallel_for_simd(int64_t item_count, int64_t item_size, const Kernel& kernel) {
  at::parallel_for(0, item_count, std::max<int64_t>(1, 16384 / item_size), [&](int64_t begin, int64_t end) {
    dispatch_simd([&](auto /*vector_width*/) { kernel(begin, end); });
  });
}

/// Returns the sum of `term(i)` for i in [0, term_count). Independent partial sums hide the latency of addition.
template <class TermFunction>
float sum_terms(int64_t term_count, const TermFunction& compute_term) {
  constexpr size_t kLaneCount = 64;
  std::array<float, kLaneCount> partial_sums{};
  int64_t offset = 0;
  for (; offset + int64_t{kLaneCount} <= term_count; offset += kLaneCount) {
#pragma omp simd
    for (size_t lane = 0; lane < kLaneCount; ++lane)
      partial_sums[lane] += compute_term(offset + static_cast<int64_t>(lane));
  }
  float sum = 0;
  for (; offset < term_count; ++offset) sum += compute_term(offset);
#pragma omp simd reduction(+ : sum)
  for (size_t lane = 0; lane < kLaneCount; ++lane) sum += partial_sums[lane];
  return sum;
}

/// Returns fp32 [column_count] sums, accumulated by calling `add_row(row, sums)` for each row with SIMD dispatch. Rows
/// are summed in fixed blocks, so the result does not depend on the thread count.
template <class RowAccumulator>
Tensor sum_rows(int64_t row_count, int64_t column_count, const RowAccumulator& add_row) {
  constexpr int64_t kRowsPerBlock = 64;
  const Tensor block_sums = at::zeros({(row_count + kRowsPerBlock - 1) / kRowsPerBlock, column_count}, at::kFloat);
  parallel_for_simd(block_sums.size(0), kRowsPerBlock * column_count, [&](int64_t begin, int64_t end) {
    auto* sums = block_sums.data_ptr<float>();
    for (int64_t row = begin * kRowsPerBlock; row < std::min(row_count, end * kRowsPerBlock); ++row) {
      add_row(row, sums + row / kRowsPerBlock * column_count);
    }
  });
  return block_sums.sum(0);
}

/// The bit pattern of a bfloat16. Unlike those of at::BFloat16, its conversions auto-vectorize.
using Bf16 = uint16_t;

/// Calls `body` with a tag value of the element type of `tensor`: `float` or `Bf16`.
template <class Body>
void dispatch_dtype(const Tensor& tensor, const Body& body) {
  if (tensor.scalar_type() == at::kFloat) return body(float());
  TORCH_CHECK(tensor.scalar_type() == at::kBFloat16, "expected dtype fp32 or bf16, but got ", tensor.scalar_type());
  body(Bf16());
}

template <class T>
T* get_data_pointer(const Tensor& tensor) {
  if (!tensor.defined()) return nullptr;
  TORCH_CHECK(tensor.is_contiguous() && tensor.element_size() == sizeof(T),
              "expected a contiguous tensor whose element size matches the kernel's element type");
  return static_cast<T*>(tensor.data_ptr());
}

inline float to_float(float value) {
  return value;
}

inline float to_float(Bf16 value) {
  return std::bit_cast<float>(uint32_t{value} << 16U);
}

/// Rounds to the nearest, ties to even.
template <class T>
T from_float(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    const auto bits = std::bit_cast<uint32_t>(value);
    return static_cast<Bf16>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);
  }
}

/// e^x for x <= 0, to float accuracy: 2^n times a Taylor series of the remainder.
inline float exp_nonpositive(float x) {
  constexpr float kRoundingConstant = 12582912.0F + 127;  // Adding it leaves n's exponent bits in the low bits.
  x = x < -80.0F ? -80.0F : x;
  const float biased_exponent = x * 1.44269504F + kRoundingConstant;
  const float n = biased_exponent - kRoundingConstant;
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720))))));
  return series * std::bit_cast<float>(std::bit_cast<uint32_t>(biased_exponent) << 23U);
}

inline float sigmoid(float x) {
  const float exp_value = exp_nonpositive(-std::abs(x));
  return (x > 0 ? 1 : exp_value) / (1 + exp_value);
}

/// The standard normal CDF, by formula 7.1.26 of Abramowitz and Stegun (absolute error 1e-7).
inline float normal_cdf(float x) {
  const float t = 1 / (1 + 0.23164189F * std::abs(x));
  const float series =
      t * (0.127414796F + t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
  const float tail = series * exp_nonpositive(-0.5F * x * x);
  return x > 0 ? 1 - tail : tail;
}

inline float gelu(float x) {
  return x * normal_cdf(x);
}

inline float gelu_derivative(float x) {
  return normal_cdf(x) + 0.39894228F * x * exp_nonpositive(-0.5F * x * x);
}

/// A counter-based dropout mask: a hash of the seed and the position, so the backward pass needs no stored mask.
class DropoutMask {
 public:
  DropoutMask(double rate, int64_t seed)
      : seed_(static_cast<uint32_t>(seed)),
        threshold_(static_cast<uint32_t>(rate * 4294967295.0)),
        scale_(static_cast<float>(1 / (1 - rate))) {}

  [[nodiscard]] bool is_active() const { return threshold_ != 0; }

  /// Returns 0 if the element at `position` is dropped, else 1 / (1 - rate).
  float operator()(int64_t position) const {
    uint32_t bits = (static_cast<uint32_t>(position) * 0x9E3779B9U) ^ seed_;
    bits = (bits ^ (bits >> 16U)) * 0x85EBCA6BU;
    bits = (bits ^ (bits >> 13U)) * 0xC2B2AE35U;
    return bits < threshold_ ? 0.0F : scale_;
  }

 private:
  uint32_t seed_;
  uint32_t threshold_;
  float scale_;
};

}  // namespace xmutest
