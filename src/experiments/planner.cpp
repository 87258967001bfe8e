#include "planner.h"

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/option_values.h"

namespace xmutest {

std::string make_model_step_name(const std::string& model_name, int seed) {
  return fmt::format("models/{}/seed-{}", model_name, seed);
}

Json Planner::select_settings(const std::vector<std::string>& option_names, const Json& overrides) const {
  Json settings = Json::object();
  for (const std::string& name : option_names) {
    if (suite_.settings.contains(name)) settings[name] = suite_.settings[name];
  }
  settings.update(overrides);
  return settings;
}

RowRun Planner::add_train_step(const std::string& name, int seed) {
  const Suite::Model& model = suite_.models.at(name);
  if (!model.pretrained_model.empty())
    return {.model_directory = model.pretrained_model, .label_names = model.label_names};
  if (split_files_.train.empty())
    throw UserError("{} trains the model {}, but the data has no train file.", suite_.name, quote(name));
  const std::string source_name = fmt::format("{}: 'models': {}", suite_.name, quote(name));
  Step step{.name = make_model_step_name(name, seed),
            .subcommand = "train",
            .settings = select_settings(get_option_names("train"), model.settings)};
  step.settings.update({{"data", split_files_.train}, {"seed", seed}});
  if (step.settings.value("precision", Json()) == "int8") step.settings.erase("precision");
  if (!split_files_.val.empty()) step.settings["val"] = split_files_.val;
  if (!model.parent_model.empty()) {
    // The targets are a step of their own, so that a sweep computes them once.
    const Step& targets_step =
        add_explain_step(model.parent_model, seed, split_files_.train, {{"method", "ngram"}}, source_name);
    step.settings.update({{"stage", 2},
                          {"model", targets_step.settings["model"]},
                          {"targets", steps_.get_output_path(targets_step).string()}});
    if (targets_step.settings.contains("labels")) step.settings["labels"] = targets_step.settings["labels"];
    step.dependencies = {&targets_step};
  }
  const Step& added_step = steps_.add(step, source_name);
  return {.model_directory = steps_.get_output_path(added_step), .training_step = &added_step, .steps = {&added_step}};
}

const Step& Planner::add_explain_step(const std::string& model_name, int seed, const std::string& posts_path,
                                      const Json& overrides, const std::string& source_name) {
  const RowRun training_run = add_train_step(model_name, seed);
  // A step gets only the settings that it uses, so that changing any other does not invalidate it.
  std::vector<std::string> option_names = list_option_names<DeviceOptions>();
  if (posts_path != split_files_.harmful) option_names.append_range(list_option_names<ReadOptions>());
  if (posts_path != split_files_.train) option_names.append_range(list_option_names<Explainer>());
  // An external model has no stored benign class or head type. With --binary, --benign applies to the data.
  if (training_run.training_step == nullptr) option_names.emplace_back("head");
  if (training_run.training_step == nullptr && suite_.settings.value("binary", Json()) != true)
    option_names.emplace_back("benign");
  Step step{.subcommand = "explain",
            .settings = select_settings(option_names, overrides),
            .dependencies = training_run.steps};
  step.settings.update({{"posts", posts_path}, {"model", training_run.model_directory}, {"seed", seed}});
  if (!training_run.label_names.empty()) step.settings["labels"] = training_run.label_names;
  const std::string variant_suffix = overrides.size() > 1 ? "-" + compute_sha256(overrides.dump()).substr(0, 6) : "";
  step.name = fmt::format("explanations/{}/seed-{}/{}.{}{}.jsonl", model_name, seed,
                          fs::path(posts_path).stem().string(), format_scalar(overrides["method"]), variant_suffix);
  return steps_.add(step, source_name);
}

const Step& Planner::add_consult_step(const std::string& llm_name) {
  Step step{.name = fmt::format("llms/{}.jsonl", llm_name),
            .subcommand = "consult",
            .settings = select_settings(get_option_names("consult"), suite_.llms.at(llm_name))};
  step.settings["posts"] = split_files_.test;
  if (format_scalar(step.settings.value("url", Json(""))).empty()) {
    step.settings.erase("url");
    if (!step.settings.contains("replies")) step.error_message = kNoServer;
  }
  return steps_.add(step, fmt::format("{}: 'llms': {}", suite_.name, quote(llm_name)));
}

std::vector<RowRun> Planner::plan_row(const Suite::Row& row) {
  const Step* llm_step = row.llm.empty() ? nullptr : &add_consult_step(row.llm);
  if (row.model.empty())
    return {llm_step == nullptr ? RowRun{.explanations_path = row.file}
                                : RowRun{.explanations_path = steps_.get_output_path(*llm_step), .steps = {llm_step}}};
  const std::string source_name = fmt::format("{}: the row {}", suite_.name, quote(row.name));
  std::vector<RowRun> runs;
  for (const int seed : suite_.seeds) {
    RowRun& run = runs.emplace_back(add_train_step(row.model, seed));
    run.explanations_path = row.file;
    if (!row.settings.contains("method")) continue;
    const Step* last_step = &add_explain_step(
        row.model, seed, row.harmful_only ? split_files_.harmful : split_files_.test, row.settings, source_name);
    if (llm_step != nullptr) {
      Json settings{{"first", steps_.get_output_path(*last_step).string()},
                    {"second", steps_.get_output_path(*llm_step).string()}};
      last_step = &steps_.add({.name = fs::path(last_step->name).replace_extension(row.llm + ".jsonl"),
                               .subcommand = "merge",
                               .settings = settings,
                               .dependencies = {llm_step, last_step}},
                              source_name);
    }
    run.explanations_path = steps_.get_output_path(*last_step);
    run.steps = {last_step};
  }
  return runs;
}

}  // namespace xmutest
