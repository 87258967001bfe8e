#include "shell_command.h"

#include <regex>

namespace xmutest {

std::string shell_quote(const std::string& text) {
  if (std::regex_match(text, std::regex(R"([\w./:=+,@-]+)"))) return text;
  return "'" + std::regex_replace(text, std::regex("'"), R"('\'')") + "'";
}

std::string format_arguments(const Options& options, const Json& settings) {
  std::string line;
  for (const Option& option : options.get_options()) {
    const Json values = settings.value(option.name, Json::array());
    for (const Json& value : values.is_array() ? values : Json::array({values})) {
      if (option.metavar.empty() && format_scalar(value) != "true") continue;
      if (option.role != Option::Role::positional) line += " --" + option.name;
      if (!option.metavar.empty()) line += " " + shell_quote(format_scalar(value));
    }
  }
  return line;
}

}  // namespace xmutest
