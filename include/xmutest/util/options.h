#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "xmutest/util/json.h"

namespace xmutest {

/// An option, bound to the variable that stores it. The variable's initial value is the default. Flags, configuration
/// files, help, the reference page and a model's saved settings are all derived from it.
struct Option {
  using Value = std::variant<std::monostate, bool, int, double, std::string, std::vector<std::string>>;
  enum class Role : uint8_t { optional, required, positional };
  /// Decides whether changing the option invalidates a stopped run or a finished suite step.
  enum class Effect : uint8_t {
    /// The value affects the result.
    result,
    /// The value names a file or a model. Its content affects the result, and its path does not.
    input,
    /// The value selects hardware, concurrency or transport. A run can resume with another value.
    execution,
    /// The value selects where or when files are written. It is not saved with the result.
    output,
  };

  std::string name;
  std::string help;
  /// The name of the value in help, such as "FILE". Empty for a boolean flag.
  std::string metavar;
  std::string short_name;
  Role role = Role::optional;
  Effect effect = Effect::result;
  std::optional<std::pair<double, double>> value_range;
  std::vector<std::string> choices;
  /// Removes the accumulated values. Null unless the option is repeatable.
  std::function<void()> clear_values;
  std::function<Value()> get_value;
  /// Parses and stores a value. Returns false if it is invalid.
  std::function<bool(const Option&, const std::string&)> parse_value;

  Option& set_range(double min_value, double max_value);
  Option& mark_required();
  Option& mark_positional();
  Option& set_short_name(std::string letter);
  Option& mark_input();
  Option& mark_execution();
  Option& mark_output();

  /// Parses and stores `values`. `source_name` identifies the flag or key in errors.
  void set_values(const std::vector<std::string>& values, const std::string& source_name) const;
  /// Describes the valid values, as in "a number from 0 to 1". Empty for free text and boolean flags.
  [[nodiscard]] std::string describe_allowed_values() const;
  /// Formats the current value as a command-line argument. Empty if it is unset.
  [[nodiscard]] std::string format_value() const;
};

/// The options of one subcommand. The bound variables must outlive this object.
class Options {
 public:
  Option& add(std::string name, bool& target, std::string help);
  Option& add(std::string name, int& target, std::string help);
  Option& add(std::string name, double& target, std::string help);
  Option& add(std::string name, std::optional<int>& target, std::string help);
  Option& add(std::string name, std::optional<double>& target, std::string help);
  Option& add(std::string name, std::string& target, std::string metavar, std::string help);
  Option& add(std::string name, std::vector<std::string>& target, std::string metavar, std::string help);

  /// `target` is an enum or an optional enum, and `choices` names its values in order.
  template <class Target>
  Option& add_choice(std::string name, Target& target, const std::vector<std::string>& choices, std::string help) {
    using Enum = typename decltype(std::optional(target))::value_type;
    Option& option = append_option(std::move(name), "NAME", std::move(help));
    option.choices = choices;
    option.get_value = [&target, choices] {
      const std::optional<Enum> value = target;
      return value ? Option::Value(choices[static_cast<size_t>(*value)]) : Option::Value();
    };
    option.parse_value = [&target](const Option& self, const std::string& text) {
      const auto it = std::ranges::find(self.choices, text);
      if (it != self.choices.end()) target = static_cast<Enum>(it - self.choices.begin());
      return it != self.choices.end();
    };
    return option;
  }

  [[nodiscard]] const std::deque<Option>& get_options() const { return options_; }
  [[nodiscard]] std::vector<std::string> get_names() const;
  /// Returns `Effect::result` if no option is called `name`.
  [[nodiscard]] Option::Effect get_effect(std::string_view name) const;
  /// Removes the keys of the options that have `effect` from the JSON object `settings`.
  void erase_by_effect(Json& settings, Option::Effect effect) const;
  /// Sets options from the JSON object `settings`. `source_name` identifies it in errors.
  void load(const Json& settings, const std::string& source_name) const;
  void check_required() const;
  /// Serializes the options that have a value, in the format that `load` reads.
  [[nodiscard]] Json to_json() const;

 private:
  Option& append_option(std::string name, std::string metavar, std::string help);
  template <class Number, class Target>
  Option& add_number(std::string name, Target& target, std::string help);

  std::deque<Option> options_;
};

/// Reads the JSON object in the file `name` or, if there is no such file, the built-in preset `name` from the source
/// tree's `preset_directory`. `flag` identifies the option in errors.
Json read_file_or_preset(const std::string& name, const std::string& preset_directory, std::string_view flag);

}  // namespace xmutest
