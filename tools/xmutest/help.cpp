#include "help.h"

#include <fmt/format.h>

#include "xmutest/text/words.h"

namespace xmutest {
namespace {

std::string format_synopsis(const Option& option) {
  if (option.role == Option::Role::positional) return option.metavar;
  return fmt::format("{}--{}{}{}", option.short_name.empty() ? "" : "-" + option.short_name + ", ", option.name,
                     option.metavar.empty() ? "" : " ", option.metavar);
}

std::string format_default_value(const Option& option) {
  return option.role == Option::Role::optional ? option.format_value() : "required";
}

std::string escape_table_cell(const std::string& text) {
  std::string escaped_cell;
  for (const char c : text) escaped_cell += c == '|' ? "\\|" : std::string(1, c);
  return escaped_cell;
}

/// Returns `prefix` followed by `text`, wrapped at 100 columns and indented to the width of `prefix`.
std::string wrap_text(const std::string& prefix, std::string_view text) {
  constexpr size_t kMaxLineWidth = 100;
  std::string wrapped_text = prefix;
  size_t column = prefix.size();
  for (const std::string_view word : split_words(text)) {
    if (column + 1 + word.size() > kMaxLineWidth) wrapped_text += "\n" + std::string(column = prefix.size(), ' ');
    wrapped_text.append(" ").append(word);
    column += 1 + word.size();
  }
  return wrapped_text + "\n";
}

std::string format_option_help(const std::string& flag, const std::string& help) {
  return wrap_text(fmt::format("  {:<23}", flag), help);
}

}  // namespace

std::string format_program_help(std::span<const Subcommand> subcommands) {
  std::string text = "xmutest: explainable hate-speech detection\n\nUsage: xmutest SUBCOMMAND [OPTIONS]\n\n";
  for (const Subcommand& subcommand : subcommands)
    text += fmt::format("  {:<11} {}\n", subcommand.name, subcommand.summary);
  return text +
         "\n`xmutest SUBCOMMAND --help` lists its options, `xmutest --reference` all of them as Markdown, and\n"
         "`xmutest --version` the version and the hardware. `xmutest --completion bash` prints the "
         "shell's\ncompletions, as do zsh and fish.\n";
}

std::string format_subcommand_help(const Subcommand& subcommand, bool show_all) {
  std::string text = fmt::format("Example: xmutest {}\n\n{}.\n\n", subcommand.example, subcommand.summary);
  size_t hidden_option_count = 0;
  for (const Option& option : subcommand.options.get_options()) {
    if (!show_all && !std::ranges::contains(split_words(subcommand.main_option_names), option.name)) {
      ++hidden_option_count;
      continue;
    }
    std::string value_hint = format_default_value(option);
    if (option.choices.size() > 1)
      value_hint =
          fmt::format("{}{}{}", option.describe_allowed_values(), value_hint.empty() ? "" : "; default ", value_hint);
    text +=
        format_option_help(format_synopsis(option), option.help + (value_hint.empty() ? "" : " [" + value_hint + "]"));
  }
  text += format_option_help("--config FILE", kConfigHelp);
  return hidden_option_count == 0
             ? text
             : text +
                   format_option_help("--help-all", fmt::format("Show the other {} options too", hidden_option_count));
}

std::string format_reference_page(std::span<const Subcommand> subcommands) {
  std::string page = fmt::format(
      "# Options\n\nThis page is the output of `xmutest --reference`.\n\nEvery subcommand also takes `--config FILE`. "
      "{}.\n",
      kConfigHelp);
  for (const Subcommand& subcommand : subcommands) {
    page += fmt::format("\n## {}\n\n{}.\n\n```sh\nxmutest {}\n```\n\n", subcommand.name, subcommand.summary,
                        subcommand.example);
    page += "| Option | Meaning | Values | Default |\n| --- | --- | --- | --- |\n";
    for (const Option& option : subcommand.options.get_options()) {
      page += fmt::format("| `{}` | {} | {} | {} |\n", escape_table_cell(format_synopsis(option)), option.help,
                          option.describe_allowed_values(), format_default_value(option));
    }
  }
  return page;
}

}  // namespace xmutest
