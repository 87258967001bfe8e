#include "command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <nlohmann/json.hpp>

#include "completion.h"
#include "help.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/util/error.h"
#include "xmutest/util/files.h"
#include "xmutest/util/protected_files.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

CLI::Option* add_flag(CLI::App& app, const Option& option) {
  if (option.role == Option::Role::positional) {
    return option.clear_values ? app.add_option(option.name)->expected(1, -1)->allow_extra_args()
                               : app.add_option(option.name);
  }
  const std::string flag_names = (option.short_name.empty() ? "" : "-" + option.short_name + ",") + "--" + option.name;
  if (option.clear_values) return app.add_option(flag_names)->take_all();
  return option.metavar.empty() ? app.add_flag(flag_names) : app.add_option(flag_names);
}

/// Registers every file that `option` names for reading, so that no output replaces it.
void register_input_files(const Option& option) {
  if (option.effect != Option::Effect::input) return;
  const std::string description = option.role == Option::Role::positional ? option.metavar : "--" + option.name;
  const Option::Value value = option.get_value();
  if (const auto* path = std::get_if<std::string>(&value)) register_input(*path, description);
  if (const auto* paths = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& path : *paths) register_input(path, description);
  }
}

/// Sets the subcommand's options from `--config` and then from the flags.
void apply_flags(const Subcommand& subcommand, const std::vector<std::string>& arguments) {
  CLI::App app;
  app.allow_extras();
  const CLI::Option* config_flag = app.add_option("--config");
  std::vector<const CLI::Option*> flags;
  std::vector<std::string> flag_names{"--config"};
  for (const Option& option : subcommand.options.get_options()) {
    flags.push_back(add_flag(app, option));
    flag_names.push_back("--" + option.name);
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend() - 1));
  } catch (const CLI::ParseError& error) {
    throw UserError("{}. See `xmutest {} --help`.", error.what(), subcommand.name);
  }
  for (const std::string& extra_argument : app.remaining()) {
    if (extra_argument == "--") continue;
    throw UserError("{} does not take {}.{} See `xmutest {} --help`.", subcommand.name, quote(extra_argument),
                    extra_argument.starts_with('-')
                        ? format_suggestion(extra_argument.substr(0, extra_argument.find('=')), flag_names)
                        : "",
                    subcommand.name);
  }
  if (config_flag->count() > 0) {
    const std::string& config_name = config_flag->results().back();
    subcommand.options.load(read_file_or_preset(config_name, "configs", "--config"), config_name);
    register_input(config_name, "--config");
  }
  for (auto flag_it = flags.begin(); const Option& option : subcommand.options.get_options()) {
    const auto& values = (*flag_it++)->results();
    if (values.empty()) continue;
    // An unset shell variable must not silently disable --baseline or --val.
    if (std::ranges::contains(values, "")) throw UserError("--{} has an empty value.", option.name);
    option.set_values(values, "--" + option.name);
  }
  subcommand.options.check_required();
  std::ranges::for_each(subcommand.options.get_options(), register_input_files);
}

int print_text(const std::string& text) {
  write_file("-", text);
  return kExitSuccess;
}

}  // namespace

int run_command(std::vector<std::string> arguments) {
  const std::vector<Subcommand> subcommands = make_subcommands();
  const auto is_help_flag = [](const std::string& argument) {
    return argument == "--help" || argument == "-h" || argument == "--help-all";
  };
  if (arguments.empty() || arguments[0] == "help" || is_help_flag(arguments[0]))
    return print_text(format_program_help(subcommands));
  if (arguments[0] == "--version") return print_text("xmutest " + get_version() + "\n" + describe_runtime());
  if (arguments[0] == "--completion")
    return print_text(make_completion_script(arguments.size() > 1 ? arguments[1] : "", subcommands));
  if (arguments[0] == "--reference") return print_text(format_reference_page(subcommands));

  if (arguments[0] == "data") {
    if (arguments.size() == 1 || is_help_flag(arguments[1])) return print_text(format_program_help(subcommands));
    arguments.erase(arguments.begin());
    arguments[0].insert(0, "data ");
  }
  const auto subcommand_it = std::ranges::find(subcommands, arguments[0], &Subcommand::name);
  if (subcommand_it == subcommands.end()) {
    std::vector<std::string> subcommand_names;
    subcommand_names.reserve(subcommands.size());
    for (const Subcommand& candidate : subcommands) subcommand_names.push_back(candidate.name);
    throw UserError("there is no subcommand {}.{} The subcommands are {}.", quote(arguments[0]),
                    format_suggestion(arguments[0], subcommand_names), quote_values(subcommand_names));
  }
  if (std::ranges::any_of(arguments, is_help_flag))
    return print_text(format_subcommand_help(*subcommand_it, std::ranges::contains(arguments, "--help-all")));
  apply_flags(*subcommand_it, arguments);
  return subcommand_it->run();
}

}  // namespace xmutest
