#include "slurm.h"

#include <fmt/ranges.h>

#include <cstdio>
#include <map>
#include <regex>
#include <set>

#include "shell_command.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

constexpr const char* kReportStep = "report";

/// Runs `command` and returns its standard output. Its standard error is inherited.
std::string run_slurm_command(const std::string& command) {
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): every word is quoted.
  std::string output;
  for (int c = 0; pipe != nullptr && (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  if (pipe != nullptr && pclose(pipe) == 0) return output;
  throw UserError(
      "--slurm: {} failed. Check that Slurm's commands work here, and the --sbatch options. Jobs that were submitted "
      "stay in the queue, and the same command submits the rest.",
      command.substr(0, command.find(' ')));
}

/// The clusters that sbatch may choose from: those of its last -M or --clusters, or else of its environment variables.
/// An empty name stands for the local cluster.
std::vector<std::string> find_clusters(std::span<const std::string> sbatch_options) {
  std::string cluster_list = get_env_or_default("SLURM_CLUSTERS", get_env_or_default("SBATCH_CLUSTERS", ""));
  const std::regex cluster_option("(?:-M|--clusters?(?:=|$))(.*)");
  for (size_t index = 0; index < sbatch_options.size(); ++index) {
    std::smatch match;
    if (!std::regex_match(sbatch_options[index], match, cluster_option)) continue;
    cluster_list = match.length(1) == 0 && index + 1 < sbatch_options.size() ? sbatch_options[++index] : match.str(1);
  }
  if (cluster_list == "all") {
    throw UserError("--slurm cannot track jobs on the clusters 'all'. Name them, as in --sbatch=--clusters=gpu,cpu.");
  }
  std::vector<std::string> clusters;
  for (const std::string_view name : split_at(cluster_list, ",")) clusters.emplace_back(trim(name));
  return clusters;
}

std::string format_cluster_flag(const std::string& cluster) {
  return cluster.empty() ? "" : " --clusters=" + shell_quote(cluster);
}

/// The ids of the user's pending and running jobs on `cluster`, by job name.
std::map<std::string, std::string> list_queued_jobs(const std::string& cluster) {
  const std::string squeue_output = run_slurm_command(
      "squeue --me --all --noheader --states=PENDING,CONFIGURING,RUNNING,SUSPENDED,REQUEUED --format='%j %i'" +
      format_cluster_flag(cluster));
  std::map<std::string, std::string> job_ids_by_name;
  for (const std::string_view line : split_at(squeue_output, "\n")) {
    if (const auto words = split_words(line); words.size() == 2) job_ids_by_name.emplace(words[0], words[1]);
  }
  return job_ids_by_name;
}

std::string make_job_name(const EvalOptions& options, const std::string& step_name) {
  const fs::path output_directory = fs::weakly_canonical(fs::absolute(options.suite.output_directory));
  return "xmutest-" + compute_sha256((output_directory / step_name).string()).substr(0, 10);
}

/// A dependency cannot name a job of another cluster, so all jobs of a suite go to one.
struct Queue {
  /// Empty for the local cluster, or while sbatch has yet to choose among several.
  std::string cluster;
  std::map<std::string, std::string> job_ids;
};

/// The queue of the first cluster that has a job of `steps`.
Queue find_queue(const EvalOptions& options, std::span<const PendingStep> steps) {
  for (const std::string& cluster : find_clusters(options.suite.sbatch_options)) {
    Queue queue{.cluster = cluster, .job_ids = list_queued_jobs(cluster)};
    const auto is_queued = [&](const PendingStep& step) {
      return queue.job_ids.contains(make_job_name(options, step.name));
    };
    if (std::ranges::any_of(steps, is_queued)) return queue;
  }
  return {};
}

std::string format_job_command(EvalOptions options, const std::string& step_name) {
  options.suite.use_slurm = false;
  options.suite.sbatch_options.clear();
  if (step_name != kReportStep) options.suite.step_name = step_name;
  return shell_quote(fs::read_symlink("/proc/self/exe")) + " eval" +
         format_arguments(make_option_set(options), get_non_default_options(options));
}

}  // namespace

// Slurm's queue is the only state: a job's name is a hash of the output directory and the step.
std::vector<std::string> submit_to_slurm(const EvalOptions& options, std::vector<PendingStep> steps) {
  PendingStep report_step{.name = kReportStep};
  for (const PendingStep& step : steps) report_step.dependencies.push_back(step.name);
  steps.push_back(report_step);
  const bool has_several_clusters = find_clusters(options.suite.sbatch_options).size() > 1;
  auto [cluster, queued_jobs] = find_queue(options, steps);

  std::map<std::string, std::string> job_ids_by_name;
  std::set<std::string> submitted_names;
  std::vector<std::string> lines;
  for (const auto& [name, dependencies] : steps) {
    const std::string job_name = make_job_name(options, name);
    if (const auto queued_job = queued_jobs.find(job_name); queued_job != queued_jobs.end()) {
      if (std::ranges::none_of(dependencies,
                               [&](const std::string& dependency) { return submitted_names.contains(dependency); })) {
        lines.push_back(fmt::format("in the queue {:>8}  {}", job_ids_by_name[name] = queued_job->second, name));
        continue;
      }
      // It depends on a job that failed.
      run_slurm_command(
          fmt::format("scancel --quiet{} {}", format_cluster_flag(cluster), shell_quote(queued_job->second)));
    }
    const fs::path log_path = fs::path(options.suite.output_directory) / "logs" / (name + ".log");
    make_directories(log_path.parent_path());
    std::string command = fmt::format("sbatch --output={}", shell_quote(log_path));
    for (const std::string& option : options.suite.sbatch_options) command += " " + shell_quote(option);
    if (has_several_clusters) command += format_cluster_flag(cluster);
    command += " --parsable --kill-on-invalid-dep=yes --job-name=" + job_name;
    for (const char* prefix = " --dependency=afterok:"; const std::string& dependency : dependencies)
      command += std::exchange(prefix, ":") + job_ids_by_name.at(dependency);
    const std::string output =
        run_slurm_command(command + " --wrap=" + shell_quote("exec " + format_job_command(options, name)));
    submitted_names.insert(name);
    // sbatch prints "ID" or "ID;CLUSTER".
    if (const size_t separator_index = output.find(';'); has_several_clusters && separator_index != std::string::npos)
      cluster = trim(std::string_view(output).substr(separator_index + 1));
    lines.push_back(fmt::format("submitted    {:>8}  {}",
                                job_ids_by_name[name] = output.substr(0, output.find_first_of(";\n")), name));
  }
  return lines;
}

}  // namespace xmutest
