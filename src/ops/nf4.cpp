#include "nf4.h"

#include "simd.h"

namespace xmutest {
namespace {

constexpr int64_t kBlockSize = 64;
/// The quantization levels, from Appendix E of the QLoRA paper.
constexpr std::array<float, 16> kLevels{
    -1.0F,       -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
    0.07958030F, 0.16093020F,  0.24611230F,  0.33791524F,  0.44070983F,  0.56261700F,  0.72295684F,  1.0F};

/// A lookup table from a byte to the levels of its two codes.
constexpr auto kLevelPairs = [] {
  std::array<std::array<float, 2>, 256> level_pairs{};
  for (size_t byte = 0; byte < level_pairs.size(); ++byte) level_pairs[byte] = {kLevels[byte / 16], kLevels[byte % 16]};
  return level_pairs;
}();

}  // namespace

Nf4Tensor Nf4Tensor::quantize(const Tensor& weight) {
  const Tensor blocks = weight.cpu().view({-1, kBlockSize});
  const Tensor scales = blocks.abs().amax(1);
  const Tensor codes = at::empty({weight.size(0), weight.size(1) / 2}, at::kByte);
  parallel_for_simd(blocks.size(0), kBlockSize, [&](int64_t begin, int64_t end) {
    for (int64_t block_index = begin; block_index < end; ++block_index) {
      const float* block_values = get_data_pointer<float>(blocks) + block_index * kBlockSize;
      const float inverse_scale = 1 / std::max(get_data_pointer<float>(scales)[block_index], 1e-30F);
      std::array<int32_t, kBlockSize> level_indices{};
      for (size_t level_index = 1; level_index < kLevels.size(); ++level_index) {
        const float threshold = (kLevels[level_index - 1] + kLevels[level_index]) / 2;
#pragma omp simd
        for (size_t i = 0; i < level_indices.size(); ++i)
          level_indices[i] += block_values[i] * inverse_scale > threshold ? 1 : 0;
      }
      uint8_t* code_bytes = get_data_pointer<uint8_t>(codes) + block_index * kBlockSize / 2;
      for (size_t i = 0; i < level_indices.size() / 2; ++i)
        code_bytes[i] = static_cast<uint8_t>(16 * level_indices[2 * i] + level_indices[2 * i + 1]);
    }
  });
  return {.codes = codes.to(weight.device()), .scales = scales.to(weight.device())};
}

Tensor Nf4Tensor::dequantize(const Backend& backend) const {
  if (!backend.use_cpu_kernels) {
    const Tensor level_pairs =
        at::tensor(at::ArrayRef(kLevelPairs[0].data(), 2 * kLevelPairs.size())).view({-1, 2}).to(codes.device());
    const Tensor levels = at::embedding(level_pairs, codes.to(at::kInt)).view({-1, kBlockSize});
    return levels.mul_(scales.unsqueeze(1)).to(backend.dtype).view({codes.size(0), -1});
  }
  Tensor weight = at::empty({codes.size(0), 2 * codes.size(1)}, backend.dtype);
  dispatch_dtype(weight, [&]<class T>(T /*type_tag*/) {
    const uint8_t* code_bytes = get_data_pointer<uint8_t>(codes);
    const float* block_scales = get_data_pointer<float>(scales);
    T* out = get_data_pointer<T>(weight);
    parallel_for_simd(scales.size(0), kBlockSize, [=](int64_t begin, int64_t end) {
      for (int64_t block_index = begin; block_index < end; ++block_index) {
        std::array<T, kLevels.size()> levels;
        for (size_t level_index = 0; level_index < levels.size(); ++level_index)
          levels[level_index] = from_float<T>(kLevels[level_index] * block_scales[block_index]);
        for (int64_t i = block_index * kBlockSize / 2; i < (block_index + 1) * kBlockSize / 2; ++i) {
          const size_t byte = code_bytes[i];
          out[2 * i] = levels[byte / 16];
          out[2 * i + 1] = levels[byte % 16];
        }
      }
    });
  });
  return weight;
}

}  // namespace xmutest
