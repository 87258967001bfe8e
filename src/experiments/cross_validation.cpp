#include "xmutest/experiments/cross_validation.h"

#include <algorithm>
#include <regex>

#include "shell_command.h"
#include "suite.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/recipes/recipes.h"
#include "xmutest/registry/model_directory.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/output_directory.h"
#include "xmutest/util/protected_files.h"

namespace xmutest {
namespace {

/// Stores the hash of everything that determines a run's models.
constexpr const char* kIdentityFile = ".xmutest-training";

void check_flags(const CrossValidationOptions& options) {
  const TrainOptions& train_options = options.train_options;
  static_cast<void>(apply_recipe(train_options));
  if (!train_options.validation_path.empty() || !train_options.rationales_path.empty() || train_options.stage == 2) {
    throw UserError(
        "--folds and --resplits take all they need from --data, so --val, --rationales and --stage 2 are not for "
        "them.");
  }
  if (options.output.name.empty()) return;
  if (!options.resampling.fold_count) throw UserError("-o needs --folds, under which every post is tested once.");
  static_cast<void>(options.output.resolve_format());
  options.output.check_not_input_path(train_options.training_path, "the file of posts");
}

/// Returns a suite with one model and one row. Its settings are JSON because step records store and compare them so.
Suite make_suite(const CrossValidationOptions& options) {
  Json model_settings = get_non_default_options(options.train_options);
  for (const char* key : {"data", "out", "overwrite", "seed"}) model_settings.erase(key);
  Suite suite{.name = "train",
              .title = "Scores on " + fs::path(options.train_options.training_path).filename().string(),
              .data_path = options.train_options.training_path,
              .protocols = {"eraser"},
              .seeds = {options.train_options.seed},
              .resampling = options.resampling,
              .settings = Json::object()};
  for (const std::string& name : list_option_names<ScoringOptions>()) {
    if (model_settings.contains(name)) suite.settings[name] = model_settings[name];
    model_settings.erase(name);
  }
  Suite::Row row{.name = format_scalar(model_settings.value("kind", Json("encoder"))), .model = "model"};
  if (options.explainer.method_index || !options.output.name.empty())
    row.settings["method"] = Explainer{.method_index = options.explainer.method_index.value_or(0)}.get_method().name;
  suite.models[row.model] = {.settings = model_settings};
  suite.tables.push_back({.key = "rows", .kind = ScoreTable::Kind::comparison, .rows = {row}});
  return suite;
}

std::string compute_identity(const TrainOptions& train_options, const Suite& suite) {
  Json identity = suite.settings;
  identity.update(suite.models.begin()->second.settings);
  identity.update(get_non_default_options(suite.resampling));
  TrainOptions default_options;
  const Options option_set = make_option_set(default_options);
  option_set.erase_by_effect(identity, Option::Effect::execution);
  option_set.erase_by_effect(identity, Option::Effect::output);
  return compute_sha256(identity.dump() + std::to_string(train_options.seed) + read_file(train_options.training_path));
}

bool has_identity(const fs::path& directory, const std::string& identity) {
  return fs::exists(directory / kIdentityFile) && read_file(directory / kIdentityFile) == identity;
}

/// Returns the relative paths of the files that a cross-validation wrote in `directory`.
std::vector<std::string> list_run_files(const fs::path& directory) {
  static const std::regex kRunFilePattern(
      R"(\.xmutest-(suite|training)|report\.(json|csv|md|tex|html)|(fold|split)-\d+/(report\.json|steps/.*|)"
      R"(data/((train|val|test|harmful)\.jsonl|\.source|\.xmutest-split-files)))");
  static const std::regex kStepRecordPattern(R"(((?:fold|split)-\d+)/steps/(.*)\.json)");
  std::vector<std::string> names;
  for (const std::string& name : list_files(directory)) {
    if (std::regex_match(name, kRunFilePattern)) names.push_back(name);
    std::smatch match;
    if (!std::regex_match(name, match, kStepRecordPattern)) continue;
    const fs::path step_output = fs::path(match.str(1)) / match.str(2);
    if (fs::is_regular_file(directory / step_output)) names.push_back(step_output);
    for (const std::string& file : list_model_files(directory / step_output)) names.push_back(step_output / file);
  }
  return names;
}

/// Stages the replacement of the run in `directory` by the one in `work_directory`.
void stage_run(const fs::path& work_directory, const fs::path& directory, FileTransaction& transaction) {
  const std::vector<std::string> replaced_names = list_run_files(directory);
  for (const std::string& name : list_run_files(work_directory)) {
    if (fs::exists(directory / name) && !std::ranges::contains(replaced_names, name))
      throw_unowned_file(directory / name);
    transaction.stage_copy(work_directory / name, directory / name);
  }
  for (const fs::path name : replaced_names) {
    transaction.stage_removal(directory / name);
    // Beside a split's report, scoring can leave an empty directory for its journals.
    if (name.filename() == "report.json") transaction.stage_removal(directory / name.parent_path() / "steps/answers");
  }
}

void stage_out_of_fold_explanations(const CrossValidationOptions& options, std::span<const fs::path> files,
                                    FileTransaction& transaction) {
  const Corpus corpus = read_corpus(options.train_options.training_path, options.train_options.read_options);
  std::vector<Explanation> records(corpus.posts.size());
  for (const fs::path& file : files) {
    for (Explanation& record : read_explanations(file, "").records) {
      const size_t index = std::stoul(record.id) - 1;
      record.id = corpus.posts.at(index).id;
      record.text = corpus.posts[index].text;
      records[index] = std::move(record);
    }
  }
  const bool has_faithfulness_scores =
      Explainer{.method_index = options.explainer.method_index.value_or(0)}.get_method().has_faithfulness;
  ResultWriter writer(
      transaction.stage_named_output(options.output.get_path()), options.output.resolve_format(),
      get_predicted_label_set(records, options.train_options.model.benign_labels),
      {.has_probabilities = true, .has_word_explanations = true, .has_faithfulness = has_faithfulness_scores});
  writer.write(corpus.posts, records);
  writer.finish();
}

/// A new or resumed run works in `--out`, where each finished step is kept. One that replaces a finished run works in
/// a hidden directory, and is published only if every step succeeds.
EvalResult run_and_publish(const CrossValidationOptions& options, const Suite& suite) {
  const fs::path directory = options.train_options.output_directory;
  std::optional<FileLock> lock = lock_owned_directory(directory, "suite");
  auto transaction = FileTransaction::create_in_directory(directory);
  const std::string identity = compute_identity(options.train_options, suite);
  const bool replaces_run = fs::exists(directory / "report.json") && !has_identity(directory, identity);
  const fs::path work_directory = replaces_run ? directory / kStagingDirectory : directory;
  if (replaces_run) {
    if (!options.train_options.overwrite) {
      throw UserError("{} holds the models of another run. Choose another --out, or pass --overwrite to replace them.",
                      directory.string());
    }
    for (const std::string& name : list_run_files(directory)) require_replaceable(directory / name);
    if (!has_identity(work_directory, identity)) fs::remove_all(work_directory);
    static_cast<void>(lock_owned_directory(work_directory, "suite"));
  } else {
    lock.reset();  // run_suite locks the same directory.
  }
  write_file(work_directory / kIdentityFile, identity);

  EvalResult result = run_suite({.suite = {.output_directory = work_directory, .accepts_any_build = true}}, suite);
  if (!result.failures.empty()) return result;
  if (replaces_run) stage_run(work_directory, directory, transaction);
  if (!options.output.name.empty()) stage_out_of_fold_explanations(options, result.explanation_paths, transaction);
  transaction.commit();
  if (has_identity(directory / kStagingDirectory, identity)) fs::remove_all(directory / kStagingDirectory);
  for (fs::path& path : result.explanation_paths) path = to_final_paths(path);
  if (replaces_run) log_info("Replaced the models and the report in {}.", directory.string());
  if (!options.output.name.empty())
    log_info("Wrote {}, with each post explained by the model that was not trained on it.", options.output.name);
  return result;
}

}  // namespace

void CrossValidationOptions::register_options(Options& options) {
  train_options.register_options(options);
  resampling.register_options(options);
  explainer.register_method_option(options, "With --folds or --resplits: also explain the test posts, and score that");
  options.add("output", output.name, "FILE", "With --folds: write every post's out-of-fold explanation")
      .set_short_name("o")
      .mark_output();
}

std::optional<EvalResult> cross_validate(const CrossValidationOptions& options) {
  options.resampling.validate();
  if (options.resampling.get_split_count() == 0) {
    if (options.explainer.method_index || !options.output.name.empty())
      throw UserError("--method and -o are for --folds. The model's directory is --out.");
    train(options.train_options);
    return std::nullopt;
  }
  check_flags(options);
  if (!fs::is_regular_file(options.train_options.training_path))
    throw UserError("--folds and --resplits need --data to be a file, which {} is not.",
                    options.train_options.training_path);
  return run_and_publish(options, make_suite(options));
}

}  // namespace xmutest
