#include "inference/backend_setup.h"

#include <climits>
#include <cstdlib>

#include "support/support.h"
#include "xmutest/util/cpu_limit.h"

namespace xmutest {
namespace {

TEST(GpuDtypeTest, Bf16IsChosenFromComputeCapability8) {
  for (const GpuProperties& gpu : {GpuProperties{"A100", 8, 0}, {"H100", 9, 0}, {"RTX 5090", 12, 0}}) {
    EXPECT_EQ(resolve_gpu_dtype(Precision::automatic, gpu), at::kBFloat16) << gpu.name;
    EXPECT_EQ(resolve_gpu_dtype(Precision::bf16, gpu), at::kBFloat16) << gpu.name;
    EXPECT_EQ(resolve_gpu_dtype(Precision::fp32, gpu), at::kFloat) << gpu.name;
  }
}

TEST(GpuDtypeTest, OlderGpuUsesFp32AndRejectsBf16) {
  const GpuProperties gpu{"Tesla T4", 7, 5};
  EXPECT_EQ(resolve_gpu_dtype(Precision::automatic, gpu), at::kFloat);
  EXPECT_THAT(catch_user_error([&] { resolve_gpu_dtype(Precision::bf16, gpu); }),
              AllOf(HasSubstr("Tesla T4"), HasSubstr("7.5"), HasSubstr("fp32")));
}

class CpuLimitTest : public TempDirectoryTest {
 protected:
  void SetUp() override { unsetenv("SLURM_CPUS_PER_TASK"); }
  void TearDown() override { unsetenv("SLURM_CPUS_PER_TASK"); }
};

TEST_F(CpuLimitTest, IsTheSmallestCgroupV2QuotaOfAnyAncestorRoundedUp) {
  EXPECT_EQ(read_cpu_limit(get_path("")), INT_MAX);
  create_file("proc/self/cgroup", "0::/jobs/job:7/step\n");
  create_file("sys/fs/cgroup/jobs/job:7/step/cpu.max", "max 100000\n");
  create_file("sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  EXPECT_EQ(read_cpu_limit(get_path("")), INT_MAX);
  create_file("sys/fs/cgroup/jobs/job:7/cpu.max", "800000 100000\n");
  EXPECT_EQ(read_cpu_limit(get_path("")), 8);
  create_file("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(read_cpu_limit(get_path("")), 3);
}

TEST_F(CpuLimitTest, ReadsCgroupV1WhereAContainerMountsItsOwnCgroupAsTheRoot) {
  create_file("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  create_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  create_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(read_cpu_limit(get_path("")), INT_MAX);
  create_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(read_cpu_limit(get_path("")), 1);
}

TEST_F(CpuLimitTest, SlurmLowersTheQuotaAndInvalidValuesAreIgnored) {
  create_file("proc/self/cgroup", "0::/\n");
  create_file("sys/fs/cgroup/cpu.max", "600000 100000\n");
  for (const auto& [value, expected] : {std::pair{"4", 4}, {"16", 6}, {"0", 6}, {"", 6}, {"many", 6}}) {
    setenv("SLURM_CPUS_PER_TASK", value, 1);
    EXPECT_EQ(read_cpu_limit(get_path("")), expected) << value;
  }
}

/// Runs 100 batches of 16 one-token sequences, and returns the size of every attempted micro-batch.
std::vector<size_t> run_batches(const Backend& backend, size_t max_sequence_count) {
  const TokenIds ids{0};
  const std::vector<Sequence> sequences(16, {.ids = ids});
  const std::vector<size_t> sequence_indices(16);
  std::vector<size_t> batch_sizes;
  for (int batch = 0; batch < 100; ++batch) {
    run_with_oom_retry(backend, sequences, sequence_indices,
                       [&](std::span<const Sequence> micro_batch, auto /*indices*/) {
                         batch_sizes.push_back(micro_batch.size());
                         TORCH_CHECK_WITH(OutOfMemoryError, micro_batch.size() <= max_sequence_count, "out of memory");
                       });
  }
  return batch_sizes;
}

TEST(BatchTokenLimitTest, BacksOffAfterOomAndRecovers) {
  const Backend backend;
  const std::vector<size_t> batch_sizes = run_batches(backend, 2);
  EXPECT_EQ(std::ranges::count(batch_sizes, 2), 800);
  EXPECT_LE(batch_sizes.size(), 800U + 3 + 800 / 32);
  EXPECT_EQ(run_batches(backend, 16).back(), 16U);
}

}  // namespace
}  // namespace xmutest
