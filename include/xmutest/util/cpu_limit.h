#pragma once

#include <filesystem>

namespace xmutest {

/// Returns how many CPUs this process may keep busy: the minimum of SLURM_CPUS_PER_TASK and the CPU quotas, rounded up,
/// of its cgroup (v1 or v2) and that cgroup's ancestors. Returns INT_MAX if there is no limit.
/// `root_directory` contains `proc/` and `sys/`.
int read_cpu_limit(const std::filesystem::path& root_directory = "/");

}  // namespace xmutest
