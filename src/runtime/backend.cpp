#include "backend.h"

#include <omp.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "xmutest/runtime/gpu_properties.h"

namespace xmutest {
namespace {

/// Returns the instruction set to which the environment limits oneDNN, or "" if there is no limit.
std::string_view get_onednn_isa_limit() {
  for (const char* name : {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"}) {
    if (const char* value = std::getenv(name)) return value;
  }
  return "";
}

}  // namespace

int64_t Backend::get_worker_count(int64_t token_count) const {
  constexpr int64_t kMinTokensPerCore = 64;
  const int64_t core_count = device.is_cpu() ? at::get_num_threads() : 1;
  return token_count >= core_count * kMinTokensPerCore ? core_count : 1;
}

#ifdef __x86_64__
bool cpu_has_bf16() {
  return __builtin_cpu_supports("avx512bf16") && cpu_has_vnni() && !get_onednn_isa_limit().ends_with("VNNI");
}

bool cpu_has_vnni() {
  const std::string_view isa_limit = get_onednn_isa_limit();
  const bool is_limited =
      isa_limit == "SSE41" || isa_limit == "AVX" || isa_limit == "AVX2" || isa_limit == "AVX512_CORE";
  return !is_limited && (__builtin_cpu_supports("avx512vnni") || __builtin_cpu_supports("avxvnni"));
}
#else
bool cpu_has_bf16() {
  return false;
}

bool cpu_has_vnni() {
  return false;
}
#endif

bool has_bf16(at::Device device) {
  return device.is_cpu() ? cpu_has_bf16() : query_gpu_properties(std::max<int>(device.index(), 0)).supports_bf16();
}

void parallel_for_each(size_t task_count, int64_t worker_count, const std::function<void(size_t)>& run_task) {
  std::atomic<size_t> next_task_index = 0;
  const auto run_pending_tasks = [&] {
    for (size_t task_index = next_task_index++; task_index < task_count; task_index = next_task_index++)
      run_task(task_index);
  };
  if (worker_count == 1) return run_pending_tasks();
  at::parallel_for(0, worker_count, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    // oneDNN partitions a matmul for omp_get_max_threads() threads. The setting lasts until the parallel region ends.
    if (omp_in_parallel() != 0) omp_set_num_threads(1);
    run_pending_tasks();
  });
}

}  // namespace xmutest
