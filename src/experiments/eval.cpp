#include "xmutest/experiments/eval.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "shell_command.h"
#include "suite.h"
#include "task_graph.h"
#include "xmutest/evaluation/comparison.h"
#include "xmutest/evaluation/eraser_export.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/report/baseline.h"
#include "xmutest/report/report_files.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

void check_flags(const EvalOptions& options) {
  const SuiteOptions& suite = options.suite;
  const bool has_inputs = !options.explanation_paths.empty() || !options.scoring.model.name.empty();
  if (!suite.name.empty()) {
    if (suite.output_directory.empty())
      throw UserError("--suite needs --out DIR, the directory for its models and results.");
    if (!suite.use_slurm && !suite.sbatch_options.empty()) throw UserError("--sbatch is for --slurm.");
    if (!has_inputs && options.eraser_directory.empty()) return;
    throw UserError("--model, --explanations and --eraser are not for --suite. List models and files in the suite.");
  }
  if (const Json user_options = get_non_default_options(suite); !user_options.empty())
    throw UserError("--{} is for --suite.{}", user_options.begin().key(),
                    suite.output_directory.empty() ? "" : " To write a file, use -o.");
  if (options.data_path.empty())
    throw UserError("--data FILE is required. It has the posts, with their gold labels and rationales.");
  if (!has_inputs) throw UserError("there is nothing to score. Give --explanations FILE, --model DIR or both.");
  if (options.explanation_paths.size() > 1 && !options.eraser_directory.empty())
    throw UserError("--eraser exports one file of explanations at a time.");
}

void check_outputs(const EvalOptions& options) {
  std::ranges::for_each(options.output_paths, Report::check_extension);
  if (!options.eraser_directory.empty()) {
    make_directories(options.eraser_directory);
    check_eraser_directory(options.eraser_directory);
  }
  for (const std::string& output_path : options.output_paths) {
    const OutputOptions output{.name = output_path};
    output.check_not_input_path(options.data_path, "the file of posts");
    output.check_not_input_path(options.baseline_path, "the baseline");
    output.check_not_input_path(options.suite.name, "the suite");
    output.check_not_model_file(options.scoring.model.name);
    for (const std::string& file : options.explanation_paths)
      output.check_not_input_path(file, "a file of explanations");
    if (options.suite.name.empty()) make_directories(fs::absolute(output_path).parent_path());
  }
}

/// Throws a UserError if an output would replace a file or a model that `suite` names.
void check_suite_inputs_preserved(const EvalOptions& options, const Suite& suite) {
  for (const std::string& output_path : options.output_paths) {
    const OutputOptions output{.name = output_path};
    const auto check_settings = [&](const Json& settings) {
      for (const std::string& key : list_input_keys(settings))
        output.check_not_input_path(format_scalar(settings[key]), fmt::format("the suite's '{}'", key));
    };
    check_settings(suite.settings);
    for (const auto& [llm_name, settings] : suite.llms) check_settings(settings);
    for (const auto& [model_name, model] : suite.models) {
      check_settings(model.settings);
      output.check_not_model_file(model.pretrained_model);
    }
    for (const Suite::Table& table : suite.tables) {
      for (const Suite::Row& row : table.rows) output.check_not_input_path(row.file, "a file of explanations");
    }
  }
}

/// Publishes the reports and, with `--eraser`, the export of `exported_run` in one transaction.
void publish_outputs(const EvalOptions& options, const Report& report, const EvaluationRun* exported_run) {
  if (!exported_run && options.output_paths.empty()) return;
  FileTransaction transaction = exported_run ? FileTransaction::create_in_directory(options.eraser_directory)
                                             : FileTransaction(options.output_paths.front());
  if (exported_run) stage_eraser_files(*exported_run, options.eraser_directory, transaction);
  for (const std::string& output_path : options.output_paths) stage_report(report, output_path, transaction);
  transaction.commit();
  if (exported_run)
    log_info("Wrote the {} scored posts to {}, in ERASER's format.", exported_run->scored_indices.size(),
             options.eraser_directory);
  for (const std::string& output_path : options.output_paths) log_info("Wrote {}.", output_path);
}

EvalResult evaluate_suite(const EvalOptions& options) {
  const Suite suite = load_suite(options);
  check_suite_inputs_preserved(options, suite);
  EvalResult result = run_suite(options, suite);
  if (options.suite.writes_report()) publish_outputs(options, result.report, nullptr);
  return result;
}

/// Names the systems by their methods if those are distinct. Otherwise they keep their file names.
void assign_system_names(std::vector<System>& systems) {
  std::set<std::string> methods{""};
  for (const System& system : systems) methods.insert(system.runs[0].scores.method);
  if (methods.size() <= systems.size()) return;
  for (System& system : systems) system.name = system.runs[0].scores.method;
}

std::vector<Predictions> read_prediction_sets(const EvalOptions& options, const ReferenceDataset& gold) {
  std::vector<Predictions> prediction_sets(std::max<size_t>(options.explanation_paths.size(), 1));
  for (size_t i = 0; const std::string& name : options.explanation_paths) {
    const ExplanationFile file = read_explanations(name, options.scoring.read_options.encoding);
    prediction_sets[i++] = {
        .source_name = name,
        .records = match_explanations(gold.corpus, file, /*allow_missing=*/prediction_sets.size() > 1)};
  }
  return prediction_sets;
}

std::string format_provenance(const EvalOptions& options, const ReferenceDataset& gold) {
  const Json json{{"version", get_version()},
                  {"data", options.data_path},
                  {"posts_hash", gold.compute_hash()},
                  {"explanations", options.explanation_paths},
                  {"settings", get_non_default_options(options.scoring)}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Report score_files(const EvalOptions& options) {
  const ScoringOptions& scoring = options.scoring;
  const ReferenceDataset gold(options.data_path, scoring);
  std::vector<Predictions> prediction_sets = read_prediction_sets(options, gold);
  std::vector<const Predictions*> prediction_set_pointers(prediction_sets.size());
  std::ranges::transform(prediction_sets, prediction_set_pointers.begin(),
                         [](const Predictions& predictions) { return &predictions; });
  const std::vector<size_t> common_indices = find_common_posts(gold, prediction_set_pointers);

  Report report{.title = "Scores on " + fs::path(gold.corpus.name()).filename().string(),
                .provenance = format_provenance(options, gold)};
  std::optional<StoredModel> model;
  std::unique_ptr<Classifier> classifier;
  if (!scoring.model.name.empty()) {
    classifier = model.emplace(StoredModel::find(scoring.model, scoring.read_options.is_binary))
                     .load(scoring.explainer.resolve_precision(scoring.device_options));
    report.curves = make_training_curves(model->manifest.value_or(Manifest()));
  }
  const auto is_html = [](const fs::path& output_path) {
    return normalize_casefold(output_path.extension().string()) == ".html";
  };
  std::vector<System> systems;
  for (Predictions& predictions : prediction_sets) {
    predictions.model = model ? &*model : nullptr;
    predictions.classifier = classifier.get();
    systems.push_back({.name = predictions.source_name,
                       .runs = {evaluate_predictions(gold, common_indices, predictions, scoring,
                                                     std::ranges::any_of(options.output_paths, is_html))}});
  }
  const EvaluationRun& first_run = systems.front().runs.front();
  if (!classifier && !first_run.scored_indices.empty()) log_info("Faithfulness needs the model: add --model.");
  assign_system_names(systems);
  // A single explainer's metrics are printed as a list, which already includes the trivial baselines.
  const bool as_table = systems.size() > 1 || !options.output_paths.empty() || !options.baseline_path.empty();
  report.tables.push_back(
      compare_systems("Results, protocol " + first_run.scores.protocol, systems, 0, scoring, as_table));
  if (!scoring.slice_column.empty()) report.tables.push_back(compare_slices(gold, common_indices, systems, scoring));
  add_posts_to_report(report, systems, 0);
  publish_outputs(options, report, options.eraser_directory.empty() ? nullptr : &first_run);
  return report;
}

}  // namespace

void SuiteOptions::register_options(Options& options) {
  options.add("suite", name, "FILE", "Train, explain and score all the rows of a suite: a file or a built-in name")
      .mark_input();
  options.add("out", output_directory, "DIR", "Suite output directory; finished steps are reused").mark_output();
  options.add("set", variables, "NAME=VALUE", "Change one of the suite's variables; can be repeated");
  options.add("row", row_names, "NAME", "Run only the steps of this row, or of sweep or ablation; can be repeated");
  options.add("dry-run", dry_run, "List the suite's steps, and run none");
  options.add("any-build", accepts_any_build, "Reuse finished steps even if another build of xmutest made them");
  resampling.register_options(options);
  options.add("slurm", use_slurm, "Submit the unfinished steps to Slurm, and the report after them").mark_execution();
  options.add("sbatch", sbatch_options, "OPTION", "An option for every job, as in --sbatch=--mem=8G; can be repeated")
      .mark_execution();
  options.add("step", step_name, "NAME",
              "Run only this step, as each job does; its name is its output's path in --out");
}

void EvalOptions::register_options(Options& options) {
  options.add("data", data_path, "FILE", "Posts with gold labels and rationales; for a suite, a directory of splits")
      .mark_input();
  options
      .add("explanations", explanation_paths, "FILE",
           "Results to score, by id; repeat to compare; without it, the model explains")
      .mark_input();
  options
      .add("output", output_paths, "FILE", "Also write a report, as .html, .md, .tex, .csv or .json; can be repeated")
      .set_short_name("o")
      .mark_output();
  options
      .add("eraser", eraser_directory, "DIR",
           "Also write the scored posts and results in the ERASER benchmark's format")
      .mark_output();
  options.add("json", json, "Print one JSON object instead of a table");
  options
      .add("baseline", baseline_path, "FILE", "An earlier --json result; exit with 3 if a metric is worse or missing")
      .mark_input();
  options.add("tolerance", tolerance, "Maximum allowed regression of a metric from the baseline").set_range(0, 1);
  suite.register_options(options);
  scoring.register_options(options);
}

EvalResult evaluate(const EvalOptions& options) {
  check_flags(options);
  check_outputs(options);
  std::optional<Baseline> baseline;
  if (!options.baseline_path.empty()) baseline.emplace(options.baseline_path);
  EvalResult result = options.suite.name.empty() ? EvalResult{.report = score_files(options)} : evaluate_suite(options);
  if (!options.suite.writes_report()) return result;
  if (baseline) result.regressions = baseline->find_regressions(result.report, options.tolerance);
  return result;
}

}  // namespace xmutest
