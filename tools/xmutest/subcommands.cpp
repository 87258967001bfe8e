#include "subcommands.h"

#include <array>
#include <cerrno>
#include <memory>
#include <nlohmann/json.hpp>

#include "xmutest/commands/data.h"
#include "xmutest/commands/explain.h"
#include "xmutest/commands/join.h"
#include "xmutest/commands/soften.h"
#include "xmutest/experiments/cross_validation.h"
#include "xmutest/experiments/demo.h"
#include "xmutest/experiments/eval.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

template <class Settings>
Subcommand make_subcommand(const char* name, const char* summary, const char* example, const char* main_option_names,
                           int (*handler)(const Settings&)) {
  return {Command<int>::create<Settings>(handler), name, summary, example, main_option_names};
}

std::string format_demo_scores(const DemoResult& result) {
  constexpr std::array<std::pair<Metric, const char*>, 4> kMetricTitles{
      {{Metric::macro_f1, "Macro-F1"},
       {Metric::token_f1, "Token-F1"},
       {Metric::token_f1_random, "Token-F1 of random words"},
       {Metric::comprehensiveness, "Comprehensiveness"}}};
  std::string table = fmt::format("{:<26}{:>10}{:>10}{:>10}\n", "", "Stage 1", "Stage 2", "Guided");
  for (const auto& [metric, title] : kMetricTitles) {
    table += fmt::format("{:<26}", title);
    for (const Scores* scores : {&result.stage1_scores, &result.stage2_scores, &result.guided_scores}) {
      const auto& estimate = scores->metrics[metric];
      table += estimate ? fmt::format("{:>10.3f}", estimate->value) : fmt::format("{:>10}", "n/a");
    }
    table += '\n';
  }
  return table;
}

int run_demo(const DemoOptions& options) {
  const DemoResult result = build_demo(options);
  std::string text = "\n" + format_legend(result.examples.at(0), result.label_set, should_use_color()) + "\n";
  for (const Explanation& explanation : result.examples)
    text += format_highlighted_post(explanation, result.label_set, should_use_color());
  text += "\n" + format_demo_scores(result);
  text += fmt::format(
      "\nThe sample, the model and the results are in {}. Open {} in a browser, or try\n  {} explain {} "
      "--model {}\n",
      options.output_directory, result.report_path.string(), program_invocation_name, result.posts_path.string(),
      result.model_directory.string());
  write_file("-", text);
  return kExitSuccess;
}

int report_failures(const EvalResult& result) {
  for (const auto* messages : {&result.failures, &result.regressions}) {
    for (const std::string& message : *messages) log_line(LogLevel::error, message);
  }
  return !result.failures.empty() ? kExitFailure : !result.regressions.empty() ? kExitRegression : kExitSuccess;
}

int run_train(const CrossValidationOptions& options) {
  const std::optional<EvalResult> result = cross_validate(options);
  if (result) write_file("-", result->report.to_text(/*include_secondary=*/false));
  return result ? report_failures(*result) : kExitSuccess;
}

int run_join(const JoinOptions& options) {
  join(options);
  return kExitSuccess;
}

int run_predict(const PredictOptions& options) {
  predict(options);
  return kExitSuccess;
}

int run_explain(const ExplainOptions& options) {
  return explain(options).server_failed ? kExitFailure : kExitSuccess;
}

int run_consult(const ConsultOptions& options) {
  return consult(options).server_failed ? kExitFailure : kExitSuccess;
}

int run_merge(const MergeOptions& options) {
  merge(options);
  return kExitSuccess;
}

int run_soften(const SoftenOptions& options) {
  soften(options);
  return kExitSuccess;
}

/// Formats one explainer's metrics as a list or a flat JSON object, and comparisons and suites as tables.
std::string format_eval_result(const EvalResult& result, const EvalOptions& options) {
  const Report& report = result.report;
  const bool is_single_explainer = options.suite.name.empty() && options.explanation_paths.size() <= 1;
  if (!options.json) {
    if (!is_single_explainer) return report.to_text(/*include_secondary=*/options.suite.name.empty());
    return format_scores({{"", result.get_first_scores()}}) +
           report.to_text(/*include_secondary=*/false, /*first_table_index=*/1);
  }
  Json json = is_single_explainer ? result.get_first_scores().to_json() : report.to_json();
  if (is_single_explainer && report.tables.size() > 1) {
    for (const ScoreRow& row : report.tables[1].rows) json["slices"][row.name] = row.scores.to_json();
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

int run_eval(const EvalOptions& options) {
  const EvalResult result = evaluate(options);
  for (const std::string& step : result.step_descriptions) write_file("-", escape_control_characters(step) + "\n");
  if (!options.suite.writes_report()) return report_failures(result);
  write_file("-", format_eval_result(result, options));
  const int exit_status = report_failures(result);
  if (exit_status == kExitSuccess && !options.baseline_path.empty())
    log_info("No metric is worse than in {}.", options.baseline_path);
  return exit_status;
}

int run_data_check(const CheckOptions& options) {
  const std::vector<DataReport> reports = check_data(options);
  write_file("-", options.json ? format_data_reports_json(reports) : format_data_reports_text(reports));
  return kExitSuccess;
}

void log_written_files(const SplitResult& result) {
  for (const auto& [path, post_count] : result.files) log_info("Wrote {} posts to {}.", post_count, path.string());
}

int run_data_split(const SplitOptions& options) {
  log_written_files(split_data(options));
  return kExitSuccess;
}

int run_data_get(const GetOptions& options) {
  const GetResult result = get_data(options);
  log_written_files(result.split);
  write_file("-", fmt::format("Terms: {}\nPlease cite: {}\n", result.license_terms, result.citation));
  return kExitSuccess;
}

}  // namespace

std::vector<Subcommand> make_subcommands() {
  std::vector<Subcommand> subcommands;
  subcommands.push_back(
      make_subcommand("demo", "Train, explain and score on a bundled sample, offline", "demo", "out", run_demo));
  subcommands.push_back(make_subcommand("train", "Train a classifier that learns from rationales",
                                        "train --data train.csv --val val.csv --out runs/model",
                                        "data val out kind recipe stage encoder model epochs folds", run_train));
  subcommands.push_back(make_subcommand("predict", "Classify posts",
                                        "predict posts.csv --model runs/model -o predictions.csv",
                                        "posts model output shard precision device", run_predict));
  subcommands.push_back(make_subcommand("explain", "Classify posts and extract the rationale of each prediction",
                                        "explain posts.csv --model runs/model -o explanations.jsonl",
                                        "posts model output method top shard precision consult-url", run_explain));
  subcommands.push_back(make_subcommand("consult", "Ask an LLM for each post's label and harmful words",
                                        "consult posts.csv --url http://localhost:8080/v1 --llm llama-3.1 -o llm.jsonl",
                                        "posts url llm output prompt concurrency dry-run shard", run_consult));
  subcommands.push_back(make_subcommand("merge", "Combine two explainers' rationales",
                                        "merge explanations.jsonl llm.jsonl -o merged.jsonl",
                                        "first second output intersection", run_merge));
  subcommands.push_back(make_subcommand("join", "Combine the results of all shards",
                                        "join posts.csv shard-*.jsonl -o explanations.jsonl", "posts shards output",
                                        run_join));
  subcommands.push_back(make_subcommand("soften", "Rewrite harmful posts by replacing their harmful words",
                                        "soften posts.csv --model runs/model -o softened.jsonl",
                                        "posts model output filler recipe judge shard", run_soften));
  subcommands.push_back(make_subcommand("eval", "Score and compare predictions and explanations, or run a suite",
                                        "eval --data test.csv --explanations explanations.jsonl --model runs/model",
                                        "data explanations model method protocol output json baseline suite out slurm",
                                        run_eval));
  subcommands.push_back(make_subcommand("data check", "Report duplicates, leakage and invalid rows in data files",
                                        "data check train.csv val.csv test.csv", "files encoder json", run_data_check));
  subcommands.push_back(make_subcommand("data split", "Split one file into train, validation and test files",
                                        "data split posts.xlsx --out data/mine", "posts out val test seed column",
                                        run_data_split));
  subcommands.push_back(make_subcommand("data get", "Download a public data set with its official split",
                                        "data get hatexplain --out data/hatexplain", "name out format", run_data_get));
  return subcommands;
}

}  // namespace xmutest
