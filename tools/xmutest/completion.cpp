#include "completion.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Maps each command prefix ("" or "data") to the words that can follow it.
std::map<std::string, std::set<std::string>> collect_next_words(std::span<const Subcommand> subcommands) {
  std::map<std::string, std::set<std::string>> next_words;
  for (const Subcommand& subcommand : subcommands) {
    const size_t space_offset = subcommand.name.find(' ');
    next_words[""].insert(subcommand.name.substr(0, space_offset));
    if (space_offset != std::string::npos)
      next_words[subcommand.name.substr(0, space_offset)].insert(subcommand.name.substr(space_offset + 1));
  }
  return next_words;
}

// If there are no candidates, the shell completes file names.
std::string make_bash_script(std::span<const Subcommand> subcommands) {
  std::string case_clauses;
  for (const Subcommand& subcommand : subcommands) {
    std::string flags = "--config --help --help-all";
    for (const Option& option : subcommand.options.get_options()) {
      if (option.role != Option::Role::positional) flags += " --" + option.name;
      if (!option.choices.empty())
        case_clauses += fmt::format("    '{} '*'--{} |'*) words='{}' ;;\n", subcommand.name, option.name,
                                    fmt::join(option.choices, " "));
    }
    case_clauses += fmt::format("    '{} '*'|-'*) words='{}' ;;\n", subcommand.name, flags);
  }
  for (const auto& [prefix, next_words] : collect_next_words(subcommands))
    case_clauses += fmt::format("    '{} |'*) words='{}' ;;\n", prefix, fmt::join(next_words, " "));
  return "_xmutest() {\n"
         "  local words=''\n"
         "  case \"${COMP_WORDS[*]:1:COMP_CWORD-1} |${COMP_WORDS[COMP_CWORD]}\" in\n" +
         case_clauses +
         "  esac\n"
         "  COMPREPLY=($(compgen -W \"$words\" -- \"${COMP_WORDS[COMP_CWORD]}\"))\n"
         "}\n"
         "complete -o default -F _xmutest xmutest\n";
}

std::string make_fish_script(std::span<const Subcommand> subcommands) {
  std::string script;
  for (const auto& [prefix, next_words] : collect_next_words(subcommands)) {
    const std::string condition = prefix.empty() ? "__fish_use_subcommand" : "__fish_seen_subcommand_from " + prefix;
    script += fmt::format("complete -c xmutest -n '{}' -a '{}'\n", condition, fmt::join(next_words, " "));
  }
  for (const Subcommand& subcommand : subcommands) {
    for (const Option& option : subcommand.options.get_options()) {
      if (option.role == Option::Role::positional) continue;
      script += fmt::format("complete -c xmutest -n '__fish_seen_subcommand_from {}' -l {}{} -d \"{}\"\n",
                            subcommand.name.substr(subcommand.name.find(' ') + 1), option.name,
                            !option.choices.empty()  ? fmt::format(" -x -a '{}'", fmt::join(option.choices, " "))
                            : option.metavar.empty() ? ""
                                                     : " -r",
                            option.help);
    }
  }
  return script;
}

}  // namespace

std::string make_completion_script(const std::string& shell, std::span<const Subcommand> subcommands) {
  if (shell == "bash") return make_bash_script(subcommands);
  if (shell == "zsh") return "autoload -U +X bashcompinit && bashcompinit\n" + make_bash_script(subcommands);
  if (shell == "fish") return make_fish_script(subcommands);
  throw UserError("--completion must be bash, zsh or fish, but is {}.", quote(shell));
}

}  // namespace xmutest
