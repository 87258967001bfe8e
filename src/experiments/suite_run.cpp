#include "suite_run.h"

#include <fmt/ranges.h>

#include "shell_command.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

void write_harmful_posts(const Corpus& corpus, const fs::path& path) {
  if (!corpus.has_labels) throw UserError("{} has no label column. Choose one with --label-column.", corpus.name());
  corpus.label_schema.check_benign_labels_resolved();
  make_directories(path.parent_path());
  const auto writer = create_table_writer(path, TableFormat::jsonl, std::vector<std::string>{"id", "text"});
  for (const Post& post : corpus.posts) {
    if (!corpus.label_schema.label_set().is_benign_label(post.label))
      writer->write_row(std::array<Cell, 2>{{{post.id}, {post.text}}});
  }
  writer->finish();
}

void insert_with_dependencies(const Step& step, std::set<const Step*>& steps) {
  steps.insert(&step);
  for (const Step* dependency : step.dependencies) insert_with_dependencies(*dependency, steps);
}

}  // namespace

ScoringOptions make_scoring_options(const Suite& suite) {
  ScoringOptions scoring;
  const Options options = make_option_set(scoring);
  const std::vector<std::string> scoring_names = options.get_names();
  std::vector<std::string> known_names = scoring_names;
  for (const char* subcommand : {"train", "consult"})
    std::ranges::copy(get_option_names(subcommand), std::back_inserter(known_names));
  for (const auto& [key, value] : suite.settings.items()) {
    if (!std::ranges::contains(known_names, key))
      throw UserError("{}: no step has the setting {}.{}", suite.name, quote(key), format_suggestion(key, known_names));
    if (std::ranges::contains(scoring_names, key)) options.load({{key, value}}, suite.name);
  }
  for (const std::string& protocol : suite.protocols) options.load({{"protocol", protocol}}, suite.name);
  return scoring;
}

SuiteRun::SuiteRun(const SuiteOptions& options, Suite suite, SplitFiles split_files, fs::path output_directory)
    : options_(options),
      output_directory_(std::move(output_directory)),
      suite_(std::move(suite)),
      scoring_(make_scoring_options(suite_)),
      split_files_(std::move(split_files)),
      steps_(output_directory_, options_.accepts_any_build) {}

void SuiteRun::prepare_data() {
  const ReferenceDataset test_dataset(split_files_.test, scoring_);
  write_harmful_posts(test_dataset.corpus, split_files_.harmful);
  for (const Suite::Table& table : suite_.tables) {
    for (const Suite::Row& row : table.rows)
      static_cast<void>(read_row_predictions(test_dataset, row, row.file, scoring_));
  }
}

void SuiteRun::plan_steps() {
  Planner planner(suite_, split_files_, steps_);
  std::vector<std::string> selectable_names;
  for (const Suite::Table& table : suite_.tables) {
    if (table.split == "val" && split_files_.val.empty())
      throw UserError("the sweep is scored on a val file, which {} lacks. `xmutest data split` writes one.",
                      suite_.data_path);
    PlannedTable& planned_table = tables_.emplace_back(&table);
    for (const Suite::Row& row : table.rows) {
      selectable_names.insert(selectable_names.end(), {table.key, row.name});
      const auto is_selected = [&](const std::string& name) { return name == row.name || name == table.key; };
      for (const RowRun& run : planned_table.runs.emplace_back(planner.plan_row(row))) {
        if (!options_.row_names.empty() && std::ranges::none_of(options_.row_names, is_selected)) continue;
        for (const Step* step : run.steps) insert_with_dependencies(*step, selected_steps_);
      }
    }
  }
  for (const std::string& name : options_.row_names) {
    if (!std::ranges::contains(selectable_names, name))
      throw UserError("--row {}: the suite has no such row.{}", quote(name), format_suggestion(name, selectable_names));
  }
}

std::vector<std::string> SuiteRun::list_steps() {
  std::vector<std::string> lines;
  for (const Step& step : steps_.get_steps()) {
    const char* state = step.is_finished()                   ? "finished"
                        : !find_blocking_error(step).empty() ? kNoServer
                        : selected_steps_.contains(&step)    ? "to run"
                                                             : "left out";
    lines.push_back(fmt::format("{:<10} {}", state, steps_.format_command(step)));
  }
  return lines;
}

bool SuiteRun::is_runnable(const Step& step) const {
  return selected_steps_.contains(&step) && !step.is_finished() && find_blocking_error(step).empty();
}

std::vector<std::string> SuiteRun::run_steps() {
  const auto runnable_count =
      std::ranges::count_if(steps_.get_steps(), [&](const Step& step) { return is_runnable(step); });
  log_info("Steps: {} to run, {} finished before.", runnable_count,
           std::ranges::count_if(steps_.get_steps(), &Step::is_finished));
  std::vector<std::string> failures;
  for (int started_count = 0; Step& step : steps_.get_steps()) {
    if (!is_runnable(step)) continue;
    log_info("Step {} of {}: {}", ++started_count, runnable_count, step.name);
    steps_.run(step);
    if (step.is_finished()) continue;
    failures.push_back(fmt::format("{}: {}", step.name, step.error_message));
    log_warning("going on without {}", failures.back());
  }
  return failures;
}

Report SuiteRun::make_report() {
  const ReferenceDataset test_dataset(split_files_.test, scoring_);
  Report report{
      .title = suite_.title, .curves = collect_training_curves(), .provenance = format_provenance(test_dataset)};
  for (const PlannedTable& planned_table : tables_) {
    add_tables(report, suite_, planned_table,
               planned_table.table->split == "val" ? ReferenceDataset(split_files_.val, scoring_) : test_dataset,
               scoring_, output_directory_ / "steps" / "answers", steps_.build_fingerprint());
  }
  return report;
}

// Returns the curve of each model's last stage, for the first seed. Stage 2's epoch numbers continue from stage 1's.
std::vector<TrainingCurve> SuiteRun::collect_training_curves() {
  std::vector<TrainingCurve> result;
  for (const auto& [name, model] : suite_.models) {
    const auto step = std::ranges::find(steps_.get_steps(), make_model_step_name(name, suite_.seeds[0]), &Step::name);
    if (model.in_sweep || step == steps_.get_steps().end() || !step->is_finished()) continue;
    const std::vector<TrainingCurve> stage_curves =
        make_training_curves(Manifest::load(steps_.get_output_path(*step)).value_or(Manifest()));
    if (!stage_curves.empty()) result.push_back({.name = name, .epochs = stage_curves.back().epochs});
  }
  return result;
}

// Server URLs are omitted, because they can contain API keys.
std::string SuiteRun::format_provenance(const ReferenceDataset& test_dataset) {
  std::set<std::string> builds{steps_.build_fingerprint()};
  for (const Step& step : steps_.get_steps())
    builds.insert(step.is_finished() ? step.build_fingerprint : steps_.build_fingerprint());
  Json json{{"version", get_version()},
            {"builds", builds},
            {"suite", suite_.name},
            {"seeds", suite_.seeds},
            {"posts_hash", test_dataset.compute_hash()}};
  for (const std::string& file : {split_files_.train, split_files_.val, split_files_.test}) {
    if (!file.empty()) json["sha256"][fs::path(file).filename()] = compute_sha256(read_file(file));
  }
  json["settings"] = suite_.settings;
  json["settings"].erase("url");
  for (const auto& [name, model] : suite_.models) {
    Json& entry = json["models"][name] = model.settings;
    if (!model.parent_model.empty()) entry["from"] = model.parent_model;
    if (!model.pretrained_model.empty()) entry["trained"] = model.pretrained_model;
  }
  for (const auto& [name, settings] : suite_.llms) (json["llms"][name] = settings).erase("url");
  for (const Suite::Table& table : suite_.tables) {
    for (const Suite::Row& row : table.rows) {
      if (!row.settings.empty()) (json[table.key][row.name] = row.settings)["model"] = row.model;
      if (!row.file.empty()) json["sha256"][row.file] = compute_sha256(read_file(row.file));
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace xmutest
