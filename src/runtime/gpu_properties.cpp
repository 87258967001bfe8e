#include "xmutest/runtime/gpu_properties.h"

#include <dlfcn.h>

#include <array>
#include <stdexcept>

// LibTorch's own query needs the CUDA toolkit's headers. The driver API has a stable ABI, and numbers the devices as
// the runtime does, also under CUDA_VISIBLE_DEVICES.
namespace xmutest {
namespace {

/// Calls the CUDA driver function `symbol_name`, whose parameter types must be exactly those of `arguments`.
template <class... Arguments>
void call_cuda_driver(const char* symbol_name, Arguments... arguments) {
  static void* const driver_handle = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function_address = driver_handle == nullptr ? nullptr : dlsym(driver_handle, symbol_name);
  if (function_address == nullptr)
    throw std::runtime_error(std::string("cannot load ") + symbol_name + " from libcuda.so.1");
  if (const int status = reinterpret_cast<int (*)(Arguments...)>(function_address)(arguments...); status != 0)
    throw std::runtime_error(std::string(symbol_name) + " failed with CUDA driver error " + std::to_string(status));
}

}  // namespace

GpuProperties query_gpu_properties(int device_index) {
  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR.
  constexpr int kMajorAttribute = 75;
  constexpr int kMinorAttribute = 76;
  int device = 0;
  std::array<char, 256> name{};
  call_cuda_driver("cuInit", 0U);
  call_cuda_driver("cuDeviceGet", &device, device_index);
  call_cuda_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  GpuProperties properties{.name = name.data()};
  call_cuda_driver("cuDeviceGetAttribute", &properties.capability_major, kMajorAttribute, device);
  call_cuda_driver("cuDeviceGetAttribute", &properties.capability_minor, kMinorAttribute, device);
  return properties;
}

}  // namespace xmutest
