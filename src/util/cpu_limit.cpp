#include "xmutest/util/cpu_limit.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

namespace xmutest {
namespace {

namespace fs = std::filesystem;

/// Returns ceil(quota / period) of one cgroup. An unlimited quota is "max" in v2 and -1 in v1.
int64_t read_cgroup_quota(const fs::path& cgroup_directory) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(cgroup_directory / "cpu.max") >> quota >> period;
  std::ifstream(cgroup_directory / "cpu.cfs_quota_us") >> quota;
  std::ifstream(cgroup_directory / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

}  // namespace

int read_cpu_limit(const fs::path& root_directory) {
  int64_t cpu_limit = INT_MAX;
  if (const char* value = std::getenv("SLURM_CPUS_PER_TASK")) {
    if (int cpu_count = 0; std::istringstream(value) >> cpu_count && cpu_count > 0) cpu_limit = cpu_count;
  }
  // Each line is "hierarchy:controllers:path". The controllers name the mount directory, and are empty in v2.
  std::ifstream cgroup_file(root_directory / "proc/self/cgroup");
  for (std::string controllers, cgroup_path;
       std::getline(cgroup_file.ignore(INT_MAX, ':'), controllers, ':') && std::getline(cgroup_file, cgroup_path);) {
    // A container can have its own cgroup mounted as the root, and then the directories of `path` do not exist.
    fs::path directory = root_directory / "sys/fs/cgroup" / controllers;
    cpu_limit = std::min(cpu_limit, read_cgroup_quota(directory));
    for (const fs::path& component : fs::path(cgroup_path).relative_path())
      cpu_limit = std::min(cpu_limit, read_cgroup_quota(directory /= component));
  }
  return static_cast<int>(cpu_limit);
}

}  // namespace xmutest
