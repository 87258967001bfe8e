#pragma once

#include <functional>
#include <memory>

#include "batch_token_limit.h"
#include "torch.h"

namespace xmutest {

/// The device, dtype and kernels with which a model runs.
struct Backend {
  at::Device device = at::kCPU;
  /// The dtype of the large matmuls. The residual stream, the head and every softmax are fp32.
  at::ScalarType dtype = at::kFloat;
  /// Whether the large matmuls are quantized to int8. For inference only.
  bool use_int8 = false;
  /// Whether to use oneDNN and the fused CPU kernels. If false, every operation is an ATen operator, as on a GPU.
  bool use_cpu_kernels = true;
  /// Shared by all copies of this backend.
  std::shared_ptr<BatchTokenLimit> token_limit = std::make_shared<BatchTokenLimit>();

  /// Returns an fp32 backend on the same device, for the small layers.
  [[nodiscard]] Backend with_fp32() const { return {.device = device, .use_cpu_kernels = use_cpu_kernels}; }
  /// Whether attention can use CUDA's variable-length flash attention kernel.
  [[nodiscard]] bool has_flash_attention() const { return device.is_cuda() && dtype == at::kBFloat16; }
  /// Returns the number of micro-batches to run in parallel, one per core, for a total of `token_count` tokens. With
  /// few tokens, reading the weights once per core costs more than it saves, so the result is 1 and all cores work on
  /// one micro-batch.
  [[nodiscard]] int64_t get_worker_count(int64_t token_count) const;
};

/// Whether the CPU has, and oneDNN may use, instructions for bf16 products or for non-saturating int8 products (VNNI).
bool cpu_has_bf16();
bool cpu_has_vnni();
bool has_bf16(at::Device device);

/// Calls `run_task(i)` for i in [0, task_count). If `worker_count` is 1, the tasks run sequentially and each may use
/// all cores. Otherwise each worker is single-threaded and takes the next pending task when it is idle.
void parallel_for_each(size_t task_count, int64_t worker_count, const std::function<void(size_t)>& run_task);

}  // namespace xmutest
