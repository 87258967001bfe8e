#include "xmutest/experiments/demo.h"

#include <map>
#include <nlohmann/json.hpp>

#include "xmutest/experiments/eval.h"
#include "xmutest/recipes/recipes.h"
#include "xmutest/registry/model_directory.h"
#include "xmutest/util/log_filter.h"
#include "xmutest/util/output_directory.h"
#include "xmutest/util/progress.h"
#include "xmutest/util/resources.h"

namespace xmutest {
namespace {

/// The demo's files, apart from its two models.
const std::vector<std::string> kFileNames{"train.csv",          "val.csv",         "test.csv",        "guided.jsonl",
                                          "explanations.jsonl", "occlusion.jsonl", "attention.jsonl", "report.html",
                                          "scores.json"};

std::vector<std::string> find_unrecorded_files(const fs::path& directory) {
  std::vector<std::string> names = kFileNames;
  for (const fs::path model_directory : {"model", "guided"}) {
    for (const std::string& name : list_model_files(directory / model_directory))
      names.push_back(model_directory / name);
  }
  return names;
}

/// The first two posts predicted harmful, and the first predicted benign, in each language.
std::vector<Explanation> choose_examples(const ExplanationFile& file, const LabelSet& label_set) {
  std::map<std::pair<std::string, bool>, std::vector<Explanation>> groups;
  for (const Explanation& record : file.records) {
    const bool is_benign = label_set.find(record.label) == label_set.get_benign_index();
    auto& group = groups[{record.id.substr(0, 2), is_benign}];
    if (group.size() < (is_benign ? 1U : 2U)) group.push_back(record);
  }
  std::vector<Explanation> examples;
  for (const auto& [key, group] : groups) examples.append_range(group);
  return examples;
}

TrainResult train_quietly(const TrainOptions& options) {
  const ScopedLogFilter log_filter(LogLevel::warning);
  return train(options);
}

/// Writes the sample, the models and the results in `directory`.
DemoResult write_demo(const DemoOptions& options, const fs::path& directory) {
  write_sample_dataset(directory);
  log_info("Training a tiny encoder from scratch on a model-written, model-labelled sample of mild insults.");
  const auto train_with_recipe = [&](TrainOptions::Recipe recipe, const char* name) {
    const TrainOptions train_options{.training_path = directory / "train.csv",
                                     .validation_path = directory / "val.csv",
                                     .output_directory = directory / name,
                                     .overwrite = true,
                                     .recipe = recipe,
                                     .encoder_name = kTinyEncoder,
                                     .seed = options.seed,
                                     .device_options = options.device_options};
    const Stopwatch stopwatch;
    TrainResult train_result = train_quietly(train_options);
    log_info("Trained the {} model in {}.", get_recipe(train_options).name,
             format_duration(stopwatch.get_elapsed_seconds()));
    return train_result;
  };
  const TrainResult two_stage_result = train_with_recipe(TrainOptions::Recipe::two_stage, "model");
  DemoResult result{.model_directory = train_with_recipe(TrainOptions::Recipe::guided, "guided").model_directory,
                    .posts_path = directory / "test.csv",
                    .report_path = directory / "report.html"};
  log_info("Explaining and scoring the test posts.");
  const ScopedLogFilter log_filter(LogLevel::warning);
  const auto explain_with_method = [&](const char* method, const fs::path& model_directory,
                                       const char* name) -> std::string {
    explain({.prediction = {.files = {.input_path = result.posts_path, .output = {.name = directory / name}},
                            .model = {.name = model_directory},
                            .device_options = options.device_options},
             .explainer = Explainer::from_name(method)});
    return directory / name;
  };
  const auto score_explanations = [&](const fs::path& model_directory, std::vector<std::string> files) {
    return evaluate({.data_path = result.posts_path,
                     .explanation_paths = std::move(files),
                     .scoring = {.explainer = Explainer::from_name("ngram"),
                                 .model = {.name = model_directory},
                                 .device_options = options.device_options}});
  };
  const std::string guided_path = explain_with_method(kGuidedMethod, result.model_directory, "guided.jsonl");
  result.label_set = StoredModel::find({.name = result.model_directory}).label_set;
  result.examples = choose_examples(read_explanations(guided_path, ""), result.label_set);
  result.guided_scores = score_explanations(result.model_directory, {guided_path}).get_first_scores();
  result.stage1_scores = score_explanations(two_stage_result.stage1_model_directory, {}).get_first_scores();
  EvalResult comparison =
      score_explanations(two_stage_result.model_directory,
                         {explain_with_method("ngram", two_stage_result.model_directory, "explanations.jsonl"),
                          explain_with_method("occlusion", two_stage_result.model_directory, "occlusion.jsonl"),
                          explain_with_method("attention", two_stage_result.model_directory, "attention.jsonl")});
  comparison.report.title = "A tiny encoder on a model-written sample";
  comparison.report.provenance = to_final_paths(comparison.report.provenance);
  comparison.report.write(result.report_path);
  result.stage2_scores = comparison.get_first_scores();
  write_json(directory / "scores.json", result.stage2_scores.to_json());
  return result;
}

}  // namespace

void DemoOptions::register_options(Options& options) {
  options.add("out", output_directory, "DIR", "Output directory for the sample, the models and the results")
      .mark_output();
  options.add("seed", seed, "Random seed for initialization, shuffling and dropout").set_range(0, 2147483647);
  device_options.register_options(options);
}

void write_sample_dataset(const fs::path& directory) {
  make_directories(directory);
  for (const std::string name : {"train.csv", "val.csv", "test.csv"}) {
    write_file(directory / name, get_embedded_resources().at("data/sample/" + name));
  }
}

DemoResult build_demo(const DemoOptions& options) {
  const fs::path directory = options.output_directory;
  const FileLock lock = lock_owned_directory(directory, "demo");
  auto transaction = FileTransaction::create_in_directory(directory);
  OutputDirectory output_directory(directory, "demo", [&] { return find_unrecorded_files(directory); });
  for (const std::string& name : kFileNames) output_directory.check_replaceable(name);

  const fs::path work_directory = directory / kStagingDirectory;
  fs::remove_all(work_directory);
  DemoResult result = write_demo(options, work_directory);
  for (const std::string& name : list_files(work_directory))
    link_or_copy_file(work_directory / name, output_directory.stage(transaction, name));
  output_directory.stage_stale_removals(transaction);
  output_directory.stage_manifest(transaction);
  transaction.commit();
  fs::remove_all(work_directory);
  for (fs::path* path : {&result.model_directory, &result.posts_path, &result.report_path})
    *path = to_final_paths(*path);
  return result;
}

}  // namespace xmutest
