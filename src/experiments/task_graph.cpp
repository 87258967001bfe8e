#include "task_graph.h"

#include <algorithm>
#include <array>
#include <map>

#include "shell_command.h"
#include "xmutest/commands/explain.h"
#include "xmutest/llm/chat_client.h"
#include "xmutest/models/plugin.h"
#include "xmutest/recipes/train.h"
#include "xmutest/util/command.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/progress.h"
#include "xmutest/util/sanitize.h"

namespace xmutest {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kUnknownError = "an exception without a message";

using StepCommand = Command<void>;

StepCommand make_command(const std::string& subcommand) {
  if (subcommand == "train") return StepCommand::create<TrainOptions>(train);
  if (subcommand == "explain") return StepCommand::create<ExplainOptions>(explain);
  if (subcommand == "merge") return StepCommand::create<MergeOptions>(merge);
  return StepCommand::create<ConsultOptions>([](const ConsultOptions& options) {
    if (consult(options).server_failed) throw std::runtime_error("the LLM's server left the results incomplete.");
  });
}

/// Returns a key that changes whenever the file or model at `path` changes. A hub name is its own key.
std::string compute_cache_key(const std::string& path) {
  if (fs::is_directory(path)) return compute_model_cache_key(path);
  return fs::is_regular_file(path) ? compute_sha256(read_file(path)) : path;
}

/// Null for a step without a server.
Json hash_server(const Step& step) {
  return step.settings.contains("url") ? Json(hash_server_address(format_scalar(step.settings.at("url")))) : Json();
}

/// Returns everything that determines a step's output, except its server: the content of its inputs, and the options
/// that affect the result.
Json compute_input_identity(const Step& step) {
  const StepCommand command = make_command(step.subcommand);
  std::map<std::string, std::string> sorted_inputs;
  for (const auto& [key, value] : step.settings.items()) {
    const Option::Effect effect = command.options.get_effect(key);
    if (effect == Option::Effect::result) sorted_inputs[key] = format_scalar(value);
    if (effect == Option::Effect::input) sorted_inputs[key] = compute_cache_key(format_scalar(value));
  }
  return sorted_inputs;
}

}  // namespace

std::vector<std::string> get_option_names(const std::string& subcommand) {
  return make_command(subcommand).options.get_names();
}

std::vector<std::string> list_input_keys(const Json& settings) {
  const std::array commands{make_command("train"), make_command("consult")};
  std::vector<std::string> keys;
  for (const auto& entry : settings.items()) {
    const auto is_input = [&](const StepCommand& command) {
      return command.options.get_effect(entry.key()) == Option::Effect::input;
    };
    if (std::ranges::any_of(commands, is_input)) keys.push_back(entry.key());
  }
  return keys;
}

TaskGraph::TaskGraph(fs::path directory, bool accepts_any_build)
    : directory_(std::move(directory)),
      accepts_any_build_(accepts_any_build),
      build_fingerprint_(compute_build_fingerprint(&get_neural_plugin())) {}

fs::path TaskGraph::get_record_path(const Step& step) const {
  return directory_ / "steps" / (step.name + ".json");
}

Json TaskGraph::get_settings_with_output(const Step& step) const {
  Json settings = step.settings;
  settings[step.subcommand == "train" ? "out" : "output"] = get_output_path(step).string();
  if (step.subcommand == "train") settings["overwrite"] = true;
  return settings;
}

Step& TaskGraph::add(Step step, const std::string& source_name) {
  if (const auto existing_step = std::ranges::find(steps_, step.name, &Step::name); existing_step != steps_.end())
    return *existing_step;
  make_command(step.subcommand).options.load(step.settings, source_name);
  const Json server_hash = hash_server(step);
  if (std::ranges::all_of(step.dependencies, &Step::is_finished) && fs::exists(get_record_path(step))) {
    const Json record = read_json_object(get_record_path(step));
    const std::string build_fingerprint = format_scalar(record.value("build", Json()));
    const bool is_up_to_date = record.value("format", Json()) == kFormatVersion &&
                               record.value("inputs", Json()) == compute_input_identity(step) &&
                               record.value("output", Json()) == compute_cache_key(get_output_path(step));
    // Without a URL, the replies from the previous server are still reported.
    const bool is_same_server = server_hash.is_null() || record.value("server", Json()) == server_hash;
    if (is_up_to_date && is_same_server && (accepts_any_build_ || build_fingerprint == build_fingerprint_))
      step.build_fingerprint = build_fingerprint;
  }
  return steps_.emplace_back(std::move(step));
}

void TaskGraph::run(Step& step) const try {
  const Stopwatch stopwatch;
  const Json inputs = compute_input_identity(step);
  fs::remove(get_record_path(step));
  for (const fs::path& file : {get_record_path(step), get_output_path(step)}) make_directories(file.parent_path());
  const StepCommand command = make_command(step.subcommand);
  command.options.load(get_settings_with_output(step), step.name);
  command.run();
  write_json(get_record_path(step), {{"format", kFormatVersion},
                                     {"build", build_fingerprint_},
                                     {"inputs", inputs},
                                     {"server", hash_server(step)},
                                     {"output", compute_cache_key(get_output_path(step))},
                                     {"seconds", std::round(stopwatch.get_elapsed_seconds())}});
  step.build_fingerprint = build_fingerprint_;
} catch (const std::exception& error) {
  // A c10::Error appends its C++ backtrace. An empty message would indicate success.
  const std::string_view message = error.what();
  step.error_message = message.empty() ? kUnknownError : message.substr(0, message.find("\nException raised from"));
} catch (...) {
  step.error_message = kUnknownError;
}

std::string TaskGraph::format_command(const Step& step) const {
  return redact_urls("xmutest " + step.subcommand +
                     format_arguments(make_command(step.subcommand).options, get_settings_with_output(step)));
}

}  // namespace xmutest
