#pragma once

#include <string>

namespace xmutest {

struct GpuProperties {
  /// The product name, such as "Tesla T4".
  std::string name;
  int capability_major = 0;
  int capability_minor = 0;

  /// bf16 tensor cores and flash attention both require compute capability 8.0 (Ampere).
  [[nodiscard]] bool supports_bf16() const { return capability_major >= 8; }
};

/// Returns the properties of `cuda:device_index`.
GpuProperties query_gpu_properties(int device_index);

}  // namespace xmutest
