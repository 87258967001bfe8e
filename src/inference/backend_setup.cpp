#include "backend_setup.h"

#include <regex>

#include "ops/onednn.h"
#include "xmutest/inference/neural_loaders.h"
#include "xmutest/util/cpu_limit.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

at::Device resolve_device(const std::string& device_name) {
  const auto gpu_count = static_cast<int>(at::getNumGPUs());
  if (device_name == "cpu" || (device_name == "auto" && gpu_count == 0)) return at::kCPU;
  std::smatch match;
  if (!std::regex_match(device_name, match, std::regex("auto|cuda(?::([0-9]{1,2}))?"))) {
    throw UserError("--device must be auto, cpu, cuda or cuda:N, but is {}.", quote(device_name));
  }
  const int device_index = match[1].matched ? std::stoi(match[1]) : 0;
  if (device_index >= gpu_count) {
    throw UserError(
        "--device {}: this build of LibTorch detects {} CUDA devices. Use --device cpu, or build against a "
        "LibTorch with CUDA (docs/building.md).",
        device_name, gpu_count);
  }
  return {at::kCUDA, static_cast<at::DeviceIndex>(device_index)};
}

at::ScalarType resolve_cpu_dtype(Precision precision) {
  if (precision == Precision::bf16 && !cpu_has_bf16())
    throw UserError("--precision bf16: this processor has no bf16 instructions. Use auto or fp32.");
  return precision != Precision::fp32 && cpu_has_bf16() ? at::kBFloat16 : at::kFloat;
}

}  // namespace

at::ScalarType resolve_gpu_dtype(Precision precision, const GpuProperties& gpu) {
  if (precision == Precision::bf16 && !gpu.supports_bf16()) {
    throw UserError(
        "--precision bf16: the GPU {} has compute capability {}.{}, and bf16 requires 8.0. Use auto or fp32.", gpu.name,
        gpu.capability_major, gpu.capability_minor);
  }
  return precision != Precision::fp32 && gpu.supports_bf16() ? at::kBFloat16 : at::kFloat;
}

Backend create_backend(const DeviceOptions& device_options) {
  // LibTorch's default follows the CPU affinity mask and OMP_NUM_THREADS.
  at::set_num_threads(device_options.thread_count.value_or(std::min(at::get_num_threads(), read_cpu_limit())));
  const bool use_int8 = device_options.precision == Precision::int8;
  const at::Device device = resolve_device(use_int8 && device_options.device == "auto" ? "cpu" : device_options.device);
  Backend backend{.device = device,
                  .dtype = device.is_cpu()
                               ? resolve_cpu_dtype(device_options.precision)
                               : resolve_gpu_dtype(device_options.precision, query_gpu_properties(device.index())),
                  .use_int8 = use_int8,
                  .use_cpu_kernels = device.is_cpu()};
  if (use_int8 && !(device.is_cpu() && onednn::is_available())) {
    throw UserError("--precision int8 requires --device cpu and a LibTorch with oneDNN.");
  }
  return backend;
}

DeviceOptions disable_int8(DeviceOptions device_options) {
  if (device_options.precision == Precision::int8) device_options.precision = Precision::automatic;
  return device_options;
}

std::string describe_backend() {
  const Backend backend = create_backend({});
  return fmt::format("LibTorch {}; GPUs: {}\nauto picks {} in {}; threads: {}\n", TORCH_VERSION, at::getNumGPUs(),
                     backend.device.str(), get_precision_name(backend), at::get_num_threads());
}

std::string get_precision_name(const Backend& backend) {
  if (backend.use_int8) return "int8";
  return backend.dtype == at::kBFloat16 ? "bf16" : "fp32";
}

std::vector<Sequence> make_sequences(std::span<const TokenIds> windows) {
  std::vector<Sequence> sequences;
  for (const TokenIds& ids : windows) sequences.push_back({.ids = ids});
  return sequences;
}

NeuralClassifier::ModelCallbacks make_model_callbacks(const std::shared_ptr<const SequenceModel>& model,
                                                      size_t max_tokens) {
  constexpr size_t kGpuBatchWords = 16384;
  return {.classify = [model](std::span<const TokenIds> windows) { return predict(*model, make_sequences(windows)); },
          .max_tokens = max_tokens,
          .precision = get_precision_name(model->backend()),
          .max_batch_words = model->backend().device.is_cpu() ? SIZE_MAX : kGpuBatchWords};
}

}  // namespace xmutest
