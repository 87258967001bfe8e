#include "suite.h"

#include "resampling.h"
#include "shell_command.h"
#include "slurm.h"
#include "suite_run.h"
#include "xmutest/experiments/demo.h"
#include "xmutest/report/report_files.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

/// Returns the file in `directory` whose stem is `name`, or an empty string.
std::string find_split_file(const fs::path& directory, const std::string& name) {
  std::vector<std::string> matches;
  for (const fs::directory_entry& file : fs::directory_iterator(directory)) {
    if (file.path().stem() == name && file.is_regular_file()) matches.push_back(file.path());
  }
  if (matches.size() > 1)
    throw UserError("{} has more than one {} file: {}. Keep one.", directory.string(), name, quote_values(matches));
  return matches.empty() ? "" : matches.front();
}

SplitFiles find_split_files(const std::string& data_path, const fs::path& output_directory) {
  const fs::path data_directory = output_directory / "data";
  const std::string harmful_posts_path = data_directory / "harmful.jsonl";
  if (data_path == Suite::kSampleDataName)
    return {.train = data_directory / "train.csv",
            .val = data_directory / "val.csv",
            .test = data_directory / "test.csv",
            .harmful = harmful_posts_path};
  if (fs::is_directory(data_path) && !find_split_file(data_path, "test").empty()) {
    return {.train = find_split_file(data_path, "train"),
            .val = find_split_file(data_path, "val"),
            .test = find_split_file(data_path, "test"),
            .harmful = harmful_posts_path};
  }
  throw UserError(
      "a suite needs --data DIR, a directory with train, val and test files{}. `xmutest data split` and `data get` "
      "write "
      "one.",
      data_path.empty() ? "" : fmt::format(", which {} is not", data_path));
}

/// With resampling, the data can be one file.
std::vector<std::string> list_data_files(const Suite& suite, const fs::path& output_directory) {
  if (suite.resampling.get_split_count() > 0 && fs::is_regular_file(suite.data_path)) return {suite.data_path};
  const SplitFiles split_paths = find_split_files(suite.data_path, output_directory);
  std::vector<std::string> files{split_paths.train, split_paths.val, split_paths.test};
  std::erase(files, "");
  return files;
}

void check_outputs(const EvalOptions& options, std::span<const std::string> files) {
  if (is_same_file(options.baseline_path, fs::path(options.suite.output_directory) / "report.json"))
    throw UserError("--baseline {} would be replaced by this run's report. Copy it elsewhere first.",
                    options.baseline_path);
  for (const std::string& name : options.output_paths) {
    for (const std::string& file : files) OutputOptions{.name = name}.check_not_input_path(file, "part of the data");
  }
}

/// Returns the output path of `step`, relative to `output_directory`.
std::string get_relative_output_path(const fs::path& output_directory, SuiteRun& run, const Step& step) {
  return run.steps().get_output_path(step).lexically_relative(output_directory);
}

std::vector<PendingStep> list_pending_steps(std::deque<SuiteRun>& runs, const fs::path& output_directory) {
  std::vector<PendingStep> pending_steps;
  for (SuiteRun& run : runs) {
    for (const Step& step : run.steps().get_steps()) {
      if (!run.is_runnable(step)) continue;
      PendingStep& pending_step = pending_steps.emplace_back(get_relative_output_path(output_directory, run, step));
      for (const Step* dependency : step.dependencies) {
        if (!dependency->is_finished())
          pending_step.dependencies.push_back(get_relative_output_path(output_directory, run, *dependency));
      }
    }
  }
  return pending_steps;
}

EvalResult run_one_step(std::deque<SuiteRun>& runs, const SuiteOptions& options) {
  std::vector<std::string> step_names;
  for (SuiteRun& run : runs) {
    for (Step& step : run.steps().get_steps()) {
      if (step_names.emplace_back(get_relative_output_path(options.output_directory, run, step)) != options.step_name)
        continue;
      for (const Step* dependency : step.dependencies) {
        if (dependency->is_finished()) continue;
        throw UserError("--step {} needs {}, which has not run, or not with these options and this build.",
                        options.step_name, get_relative_output_path(options.output_directory, run, *dependency));
      }
      if (!step.is_finished() && step.error_message.empty()) run.steps().run(step);
      if (step.is_finished()) return {.step_descriptions = {"finished " + options.step_name}};
      return {.failures = {fmt::format("{}: {}", options.step_name, step.error_message)}};
    }
  }
  throw UserError("--step {}: the suite has no such step.{}", quote(options.step_name),
                  format_suggestion(options.step_name, step_names));
}

EvalResult run_all_splits(std::deque<SuiteRun>& runs, const Resampling& resampling, const fs::path& output_directory) {
  EvalResult result;
  std::vector<Report> reports;
  for (SuiteRun& run : runs) {
    if (runs.size() > 1) log_info("Split {} of {}.", reports.size() + 1, runs.size());
    std::ranges::move(run.run_steps(), std::back_inserter(result.failures));
    reports.push_back(run.make_report());
    result.explanation_paths.push_back(run.get_explanations_path());
    if (runs.size() > 1)
      reports.back().write(output_directory / format_split_name(resampling, reports.size() - 1) / "report.json");
  }
  result.report = runs.size() > 1 ? average_reports(reports, resampling) : std::move(reports.front());
  FileTransaction transaction(output_directory / "report.json");
  for (const char* extension : {"json", "csv", "md", "tex", "html"})
    stage_report(result.report, output_directory / fmt::format("report.{}", extension), transaction);
  transaction.commit();
  log_info("Wrote {}, and the same tables as .md, .tex, .csv and .json.", (output_directory / "report.html").string());
  return result;
}

}  // namespace

Suite load_suite(const EvalOptions& options) {
  Suite suite = Suite::load(options.suite.name, options.suite.variables);
  Json flags = get_non_default_options(options.scoring);
  if (flags.contains("protocol")) suite.protocols = {flags["protocol"]};
  if (flags.contains("seed")) suite.seeds = {flags["seed"]};
  if (flags.contains("method") || flags.contains("labels")) {
    throw UserError("--method and --labels are not for --suite. Give them in its rows and models.");
  }
  for (const char* name : {"protocol", "seed"}) flags.erase(name);
  suite.settings.update(flags);
  if (!options.data_path.empty()) suite.data_path = options.data_path;
  if (options.suite.resampling.get_split_count() > 0) {
    suite.resampling = options.suite.resampling;
  } else {
    make_option_set(suite.resampling).load(get_non_default_options(options.suite.resampling), "the flags");
  }
  suite.resampling.validate();
  return suite;
}

EvalResult run_suite(const EvalOptions& options, const Suite& suite) {
  const SuiteOptions& suite_options = options.suite;
  const fs::path output_directory = suite_options.output_directory;
  const ScoringOptions scoring = make_scoring_options(suite);
  const std::vector<std::string> files = list_data_files(suite, output_directory);
  check_outputs(options, files);
  std::deque<SuiteRun> runs;
  for (size_t split_index = 0; split_index < suite.resampling.get_split_count(); ++split_index) {
    const fs::path directory = output_directory / format_split_name(suite.resampling, split_index);
    runs.emplace_back(suite_options, remove_read_options(suite), get_split_files(directory), directory);
  }
  if (runs.empty())
    runs.emplace_back(suite_options, suite, find_split_files(suite.data_path, output_directory), output_directory);

  // Jobs run concurrently, on the data that was written at submission.
  if (!suite_options.step_name.empty() && !fs::exists(output_directory / ".xmutest-suite"))
    throw UserError("--step needs a directory that the suite has run in or was submitted for, and {} is not one.",
                    suite_options.output_directory);
  std::optional<FileLock> lock;
  if (!suite_options.dry_run && suite_options.step_name.empty()) {
    lock = lock_owned_directory(output_directory, "suite");
    if (suite.data_path == Suite::kSampleDataName) write_sample_dataset(output_directory / "data");
    if (suite.resampling.get_split_count() > 0) write_splits(files, suite, scoring, output_directory);
    for (SuiteRun& run : runs) run.prepare_data();
  }
  for (SuiteRun& run : runs) run.plan_steps();
  if (suite_options.writes_report()) return run_all_splits(runs, suite.resampling, output_directory);
  if (suite_options.dry_run) {
    EvalResult result;
    for (SuiteRun& run : runs) std::ranges::move(run.list_steps(), std::back_inserter(result.step_descriptions));
    return result;
  }
  if (!suite_options.step_name.empty()) return run_one_step(runs, suite_options);
  lock.reset();  // The report's job may start at once.
  return {.step_descriptions = submit_to_slurm(options, list_pending_steps(runs, output_directory))};
}

}  // namespace xmutest
