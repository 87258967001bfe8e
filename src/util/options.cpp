#include "xmutest/util/options.h"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "xmutest/util/error.h"
#include "xmutest/util/files.h"
#include "xmutest/util/resources.h"

namespace xmutest {

Json read_file_or_preset(const std::string& name, const std::string& preset_directory, std::string_view flag) {
  if (fs::exists(name) && !fs::is_directory(name)) return read_json_object(name);
  std::vector<std::string> preset_names;
  for (const auto& [path, content] : get_embedded_resources()) {
    if (fs::path(path).parent_path() != preset_directory) continue;
    preset_names.push_back(fs::path(path).stem().string());
    if (name == preset_names.back() || name == fs::path(path).filename() || name == path)
      return parse_json_object(content, name);
  }
  throw UserError("{} {} is neither a file nor a preset. The presets are {}.", flag, quote(name),
                  quote_values(preset_names));
}

Option& Option::set_range(double min_value, double max_value) {
  value_range = {min_value, max_value};
  return *this;
}

Option& Option::mark_required() {
  role = Role::required;
  return *this;
}

Option& Option::mark_positional() {
  role = Role::positional;
  return *this;
}

Option& Option::set_short_name(std::string letter) {
  short_name = std::move(letter);
  return *this;
}

Option& Option::mark_input() {
  effect = Effect::input;
  return *this;
}

Option& Option::mark_execution() {
  effect = Effect::execution;
  return *this;
}

Option& Option::mark_output() {
  effect = Effect::output;
  return *this;
}

void Option::set_values(const std::vector<std::string>& values, const std::string& source_name) const {
  if (clear_values) clear_values();
  for (const std::string& text : values) {
    if (parse_value(*this, text)) continue;
    throw UserError("{} must be {}, but is {}.", source_name,
                    metavar.empty() ? "true or false" : describe_allowed_values(), quote(text));
  }
}

std::string Option::describe_allowed_values() const {
  if (choices.size() == 1) return choices.front();
  if (!choices.empty()) {
    return fmt::format("{} or {}", fmt::join(choices.begin(), choices.end() - 1, ", "), choices.back());
  }
  if (!value_range) return "";
  return fmt::format("a {}number from {} to {}", metavar == "N" ? "whole " : "", value_range->first,
                     value_range->second);
}

std::string Option::format_value() const {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::monostate> || std::is_same_v<T, bool>) {
          return std::string();
        } else {
          return fmt::to_string(value);
        }
      },
      get_value());
}

Option& Options::append_option(std::string name, std::string metavar, std::string help) {
  Option& option = options_.emplace_back();
  option.name = std::move(name);
  option.metavar = std::move(metavar);
  option.help = std::move(help);
  return option;
}

template <class Number, class Target>
Option& Options::add_number(std::string name, Target& target, std::string help) {
  Option& option = append_option(std::move(name), std::is_integral_v<Number> ? "N" : "X", std::move(help));
  option.get_value = [&target] {
    const std::optional<Number> value = target;
    return value ? Option::Value(*value) : Option::Value();
  };
  option.parse_value = [&target](const Option& self, const std::string& text) {
    Number value{};
    const char* end = text.data() + text.size();
    const auto parse_result = std::from_chars(text.data(), end, value);
    if (parse_result.ec != std::errc() || parse_result.ptr != end || !std::isfinite(value)) return false;
    if (self.value_range && (value < self.value_range->first || value > self.value_range->second)) return false;
    target = value;
    return true;
  };
  return option;
}

Option& Options::add(std::string name, int& target, std::string help) {
  return add_number<int>(std::move(name), target, std::move(help));
}

Option& Options::add(std::string name, double& target, std::string help) {
  return add_number<double>(std::move(name), target, std::move(help));
}

Option& Options::add(std::string name, std::optional<int>& target, std::string help) {
  return add_number<int>(std::move(name), target, std::move(help));
}

Option& Options::add(std::string name, std::optional<double>& target, std::string help) {
  return add_number<double>(std::move(name), target, std::move(help));
}

Option& Options::add(std::string name, bool& target, std::string help) {
  Option& option = append_option(std::move(name), "", std::move(help));
  option.get_value = [&target] { return Option::Value(target); };
  option.parse_value = [&target](const Option& /*self*/, const std::string& text) {
    target = text == "true";
    return target || text == "false";
  };
  return option;
}

Option& Options::add(std::string name, std::string& target, std::string metavar, std::string help) {
  Option& option = append_option(std::move(name), std::move(metavar), std::move(help));
  option.get_value = [&target] { return target.empty() ? Option::Value() : Option::Value(target); };
  option.parse_value = [&target](const Option& /*self*/, const std::string& text) {
    target = text;
    return true;
  };
  return option;
}

Option& Options::add(std::string name, std::vector<std::string>& target, std::string metavar, std::string help) {
  Option& option = append_option(std::move(name), std::move(metavar), std::move(help));
  option.clear_values = [&target] { target.clear(); };
  option.get_value = [&target] { return target.empty() ? Option::Value() : Option::Value(target); };
  option.parse_value = [&target](const Option& /*self*/, const std::string& text) {
    target.push_back(text);
    return true;
  };
  return option;
}

std::vector<std::string> Options::get_names() const {
  std::vector<std::string> option_names(options_.size());
  std::ranges::transform(options_, option_names.begin(), &Option::name);
  return option_names;
}

Option::Effect Options::get_effect(std::string_view name) const {
  const auto option_it = std::ranges::find(options_, name, &Option::name);
  return option_it == options_.end() ? Option::Effect::result : option_it->effect;
}

void Options::erase_by_effect(Json& settings, Option::Effect effect) const {
  for (const Option& option : options_) {
    if (option.effect == effect) settings.erase(option.name);
  }
}

void Options::load(const Json& settings, const std::string& source_name) const {
  for (const auto& [key, value] : settings.items()) {
    if (key == "about" || value.is_null()) continue;
    std::string name = key;
    std::ranges::replace(name, '_', '-');
    const auto option_it = std::ranges::find(options_, name, &Option::name);
    if (option_it == options_.end()) {
      throw UserError("{}: this subcommand has no setting {}.{}", source_name, quote(key),
                      format_suggestion(name, get_names()));
    }
    const std::string location = fmt::format("{}: {}", source_name, quote(key));
    std::vector<std::string> values;
    for (const Json& item : option_it->clear_values&& value.is_array() ? value : Json::array({value})) {
      if (item.is_structured()) throw UserError("{} must be one value, written as on the command line.", location);
      values.push_back(format_scalar(item));
    }
    option_it->set_values(values, location);
  }
}

void Options::check_required() const {
  for (const Option& option : options_) {
    if (option.role == Option::Role::optional || !option.format_value().empty()) continue;
    const std::string flag = option.role == Option::Role::positional ? "" : "--" + option.name + " ";
    throw UserError("{}{} is required. {}.", flag, option.metavar, option.help);
  }
}

Json Options::to_json() const {
  Json settings = Json::object();
  for (const Option& option : options_) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (!std::is_same_v<T, std::monostate>) settings[option.name] = value;
        },
        option.get_value());
  }
  return settings;
}

}  // namespace xmutest
