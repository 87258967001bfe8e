#include "suite_file.h"

#include <cmath>
#include <regex>
#include <set>

#include "shell_command.h"
#include "task_graph.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Reads one JSON object of a suite file by consuming its keys. `source_name` identifies it in errors.
class JsonObjectReader {
 public:
  JsonObjectReader(Json json, std::string source_name) : json_(std::move(json)), source_name_(std::move(source_name)) {
    if (!json_.is_object()) throw UserError("{} must be an object, as in {{\"name\": \"value\"}}.", source_name_);
    json_.erase("about");
  }

  template <class T>
  T consume_key(const std::string& key, const T& default_value = {}) {
    known_keys_.push_back(key);
    const Json value = json_.value(key, Json());
    json_.erase(key);
    try {
      return value.is_null() ? default_value : value.get<T>();
    } catch (const Json::exception& error) {
      throw UserError("{}: {} cannot be {} ({}).", source_name_, quote(key), quote(value.dump()), error.what());
    }
  }

  /// The members of the object under `key`, by name.
  std::vector<std::pair<std::string, JsonObjectReader>> consume_members(const std::string& key) {
    const JsonObjectReader parent_reader(consume_key(key, Json::object()),
                                         fmt::format("{}: {}", source_name_, quote(key)));
    std::vector<std::pair<std::string, JsonObjectReader>> result;
    for (const auto& [name, value] : parent_reader.json_.items()) {
      if (!value.is_null())
        result.emplace_back(name,
                            JsonObjectReader(value, fmt::format("{}: {}", parent_reader.source_name_, quote(name))));
    }
    return result;
  }

  /// Returns the unconsumed keys, which are a subcommand's options. Throws for a key that the suite sets itself.
  [[nodiscard]] Json get_remaining_options() const {
    Json settings = Json::object();
    for (const auto& [key, value] : json_.items()) {
      std::string name = key;
      std::ranges::replace(name, '_', '-');
      if (std::regex_match(name,
                           std::regex("data|val|out|output|format|overwrite|model|labels|posts|seed|stage|targets|"
                                      "protocol|consult-url|dry-run|shard"))) {
        throw UserError("{}: the suite sets {} itself. Remove the key.", source_name_, quote(key));
      }
      if (!value.is_null()) settings[name] = value;
    }
    return settings;
  }

  void check_all_consumed() const {
    if (json_.empty()) return;
    const std::string key = json_.begin().key();
    throw UserError("{} has no key {}.{} It can have {}.", source_name_, quote(key),
                    format_suggestion(key, known_keys_), quote_values(known_keys_));
  }

  /// Throws a UserError unless `name` is empty or a key of `known_entries`.
  template <class Map>
  void require_known_name(const std::string& name, const Map& known_entries, const char* description) const {
    if (name.empty() || known_entries.contains(name)) return;
    std::vector<std::string> names;
    names.reserve(known_entries.size());
    for (const auto& entry : known_entries) names.push_back(entry.first);
    throw UserError("{}: there is no {} {}.{}", source_name_, description, quote(name), format_suggestion(name, names));
  }

  [[nodiscard]] const std::string& source_name() const { return source_name_; }

 private:
  Json json_;
  std::string source_name_;
  std::vector<std::string> known_keys_;
};

Json read_suite_with_base(const std::string& name, int depth) {
  constexpr int kMaxExtendsDepth = 8;
  Json json = read_file_or_preset(name, "configs/suites", "--suite");
  if (!json.contains("extends")) return json;
  if (!json["extends"].is_string() || depth == kMaxExtendsDepth)
    throw UserError("{}: 'extends' must name another suite.", name);
  const fs::path sibling_path = fs::path(name).parent_path() / json["extends"].get<std::string>();
  Json base_json = read_suite_with_base(
      fs::is_regular_file(sibling_path) ? sibling_path.string() : json["extends"].get<std::string>(), depth + 1);
  json.erase("extends");
  base_json.merge_patch(json);
  return base_json;
}

/// Replaces each `${name}`, in keys too. A string that is nothing else takes the variable's type.
Json substitute_variables(const Json& json, const std::map<std::string, Json>& variables,
                          const JsonObjectReader& suite_reader) {
  static const std::regex kVariablePattern(R"(\$\{(\w+)\})");
  if (json.is_structured()) {
    Json result = json.is_array() ? Json::array() : Json::object();
    for (const auto& [key, value] : json.items()) {
      (json.is_array() ? result.emplace_back()
                       : result[format_scalar(substitute_variables(key, variables, suite_reader))]) =
          substitute_variables(value, variables, suite_reader);
    }
    return result;
  }
  std::string text;
  std::string remaining_text = json.is_string() ? json.get<std::string>() : "";
  for (std::smatch match; std::regex_search(remaining_text, match, kVariablePattern); remaining_text = match.suffix()) {
    suite_reader.require_known_name(match[1], variables, "variable");
    if (match.str() == format_scalar(json)) return variables.at(match[1]);
    text += match.prefix().str() + format_scalar(variables.at(match[1]));
  }
  return json.is_string() ? Json(text + remaining_text) : json;
}

Json load_resolved_json(const std::string& name, const std::vector<std::string>& assignments) {
  Json json = read_suite_with_base(name, 0);
  JsonObjectReader fields(json, name);
  auto variables = fields.consume_key<std::map<std::string, Json>>("variables");
  for (const std::string& assignment : assignments) {
    const size_t separator_index = assignment.find('=');
    if (separator_index == std::string::npos || separator_index == 0)
      throw UserError("--set {} must have the form NAME=VALUE.", quote(assignment));
    const std::string key = assignment.substr(0, separator_index);
    fields.require_known_name(key, variables, "variable");
    const std::string value = assignment.substr(separator_index + 1);
    variables[key] = variables[key].is_string() ? Json(value) : parse_json(value, "--set " + key);
  }
  json.erase("variables");
  return substitute_variables(json, variables, fields);
}

class SuiteReader {
 public:
  SuiteReader(const std::string& name, Json json)
      : fields_(std::move(json), name), directory_(fs::path(name).parent_path()) {
    suite_.name = name;
  }

  Suite read() {
    suite_.title = fields_.consume_key("title", fs::path(suite_.name).stem().string());
    suite_.data_path = fields_.consume_key<std::string>("data");
    if (suite_.data_path != Suite::kSampleDataName) suite_.data_path = resolve_relative_path(suite_.data_path);
    suite_.protocols = fields_.consume_key<std::vector<std::string>>("protocols", {"eraser"});
    suite_.seeds = fields_.consume_key<std::vector<int>>("seeds", {1});
    if (suite_.protocols.empty() || suite_.seeds.empty())
      throw UserError("{} needs a protocol and a seed.", suite_.name);
    if (std::set(suite_.seeds.begin(), suite_.seeds.end()).size() < suite_.seeds.size())
      throw UserError("{} lists a seed twice.", suite_.name);
    const Options resampling_options = make_option_set(suite_.resampling);
    for (const std::string& key : resampling_options.get_names())
      resampling_options.load({{key, fields_.consume_key<Json>(key)}}, suite_.name);
    suite_.settings = resolve_input_paths(
        JsonObjectReader(fields_.consume_key("settings", Json::object()), suite_.name + ": 'settings'")
            .get_remaining_options());
    for (auto& [name, model] : fields_.consume_members("models")) read_model(name, model);
    for (auto& [name, llm] : fields_.consume_members("llms"))
      suite_.llms[validate_file_name(name)] = resolve_input_paths(llm.get_remaining_options());
    read_rows("rows", ScoreTable::Kind::comparison);
    if (const Json sweep = fields_.consume_key<Json>("sweep"); !sweep.is_null())
      read_sweep({sweep, suite_.name + ": 'sweep'"});
    read_rows("ablation", ScoreTable::Kind::ablation);
    suite_.reference_row = fields_.consume_key<std::string>("against");
    fields_.require_known_name(suite_.reference_row, row_names_, "row");
    for (auto& [source, published_results] : fields_.consume_members("published"))
      read_published_results(source, published_results);
    fields_.check_all_consumed();
    if (suite_.tables.empty()) throw UserError("{} has no 'rows'.", suite_.name);
    return suite_;
  }

 private:
  [[nodiscard]] std::string resolve_relative_path(const std::string& path) const {
    return path.empty() ? path : (directory_ / path).string();
  }
  /// Resolves a path relative to the suite file. A hub name is returned unchanged.
  [[nodiscard]] std::string resolve_path_or_hub_name(const std::string& name) const {
    return fs::exists(resolve_relative_path(name)) ? resolve_relative_path(name) : name;
  }

  [[nodiscard]] Json resolve_input_paths(Json settings) const {
    for (const std::string& key : list_input_keys(settings)) {
      if (settings[key].is_string()) settings[key] = resolve_path_or_hub_name(settings[key]);
    }
    return settings;
  }

  [[nodiscard]] std::string validate_file_name(const std::string& name) const {
    if (std::regex_match(name, std::regex(R"(\w[\w.+-]{0,99})"))) return name;
    throw UserError("{}: {} names a file, so it can have only letters, digits, dots and dashes.", suite_.name,
                    quote(name));
  }

  /// A model must be declared after the one that it starts from, which rules out cycles.
  void read_model(const std::string& name, JsonObjectReader& fields) {
    Suite::Model model{.parent_model = fields.consume_key<std::string>("from"),
                       .pretrained_model = resolve_path_or_hub_name(fields.consume_key<std::string>("trained"))};
    fields.require_known_name(model.parent_model, suite_.models, "earlier model");
    if (!model.pretrained_model.empty()) {
      model.label_names = fields.consume_key<std::string>("labels");
      fields.check_all_consumed();
    }
    model.settings = resolve_input_paths(fields.get_remaining_options());
    suite_.models[validate_file_name(name)] = model;
  }

  void read_rows(const std::string& key, ScoreTable::Kind kind) {
    Suite::Table table{.key = key, .kind = kind};
    for (auto& [name, fields] : fields_.consume_members(key)) {
      const Suite::Row& row =
          table.rows.emplace_back(Suite::Row{.name = name,
                                             .model = fields.consume_key<std::string>("model"),
                                             .llm = fields.consume_key<std::string>("llm"),
                                             .file = resolve_relative_path(fields.consume_key<std::string>("file")),
                                             .harmful_only = fields.consume_key("harmful-only", false)});
      table.rows.back().settings = fields.get_remaining_options();
      fields.require_known_name(row.model, suite_.models, "model");
      fields.require_known_name(row.llm, suite_.llms, "LLM");
      const bool has_method = row.settings.contains("method");
      const bool from_file = !row.file.empty() && row.llm.empty() && row.settings.empty();
      const bool from_model =
          row.file.empty() && !row.model.empty() && (has_method || (row.llm.empty() && row.settings.empty()));
      const bool from_llm = row.file.empty() && row.model.empty() && !row.llm.empty() && row.settings.empty();
      if (!(from_file || from_model || from_llm) || (row.harmful_only && (!has_method || !row.llm.empty()))) {
        throw UserError(
            "{} must have a 'model', with or without a 'method'; or an 'llm'; or all three, to merge them; or a "
            "'file', with "
            "or without a 'model'. Other keys are for a method, and 'harmful-only' for one that is not merged.",
            fields.source_name());
      }
      row_names_[name] = true;
    }
    if (!table.rows.empty()) suite_.tables.push_back(table);
  }

  void read_sweep(JsonObjectReader fields) {
    const auto base_model_name = fields.consume_key<std::string>("model");
    Suite::Table table{.key = "sweep",
                       .kind = ScoreTable::Kind::sweep,
                       .axis = fields.consume_key<std::string>("option"),
                       .split = fields.consume_key<std::string>("split", "val")};
    const auto values = fields.consume_key<std::vector<double>>("values");
    fields.require_known_name(base_model_name, suite_.models, "model");
    fields.check_all_consumed();
    if (base_model_name.empty() || !suite_.models[base_model_name].pretrained_model.empty() || table.axis.empty() ||
        values.empty() || (table.split != "val" && table.split != "test")) {
      throw UserError("{} needs a 'model' to train, an 'option' and its 'values'. Its 'split' is val or test.",
                      fields.source_name());
    }
    for (const double value : values) {
      Suite::Model variant = suite_.models[base_model_name];
      const bool is_base = variant.settings.value(table.axis, Json()) == value;
      const std::string name =
          is_base ? base_model_name : validate_file_name(fmt::format("{}-{}-{}", base_model_name, table.axis, value));
      variant.settings[table.axis] = fmt::to_string(value);
      variant.in_sweep = true;
      suite_.models.try_emplace(name, variant);
      table.rows.push_back({.name = fmt::to_string(value), .model = name, .sweep_value = value});
    }
    suite_.tables.push_back(table);
  }

  void read_published_results(const std::string& source, JsonObjectReader& fields) {
    Suite::PublishedResults published_results{.source = source,
                                              .protocol = fields.consume_key<std::string>("protocol"),
                                              .posts_hash = fields.consume_key<std::string>("posts-hash"),
                                              .note = fields.consume_key<std::string>("note")};
    if (!std::ranges::contains(kProtocolNames, published_results.protocol)) {
      throw UserError("{} needs the 'protocol' of its metrics: one of {}.", fields.source_name(),
                      quote_values(kProtocolNames));
    }
    if (const auto post_count = fields.consume_key<size_t>("posts"); post_count > 0)
      published_results.post_count = post_count;
    for (auto& [name, metrics] : fields.consume_members("rows")) {
      ScoreRow row{
          .name = name,
          .kind = ScoreRow::Kind::published,
          .scores = {.protocol = published_results.protocol, .post_count = published_results.post_count.value_or(0)}};
      for (const MetricInfo& metric : get_metric_infos()) {
        if (const double value = metrics.consume_key(metric.key, std::nan("")); !std::isnan(value))
          row.scores.metrics[metric.metric] = {.value = value};
      }
      metrics.check_all_consumed();
      published_results.rows.push_back(row);
    }
    fields.check_all_consumed();
    suite_.published_results.push_back(published_results);
  }

  JsonObjectReader fields_;
  fs::path directory_;
  Suite suite_;
  std::map<std::string, bool> row_names_;
};

}  // namespace

Suite Suite::load(const std::string& file_or_preset, const std::vector<std::string>& variables) {
  return SuiteReader(file_or_preset, load_resolved_json(file_or_preset, variables)).read();
}

}  // namespace xmutest
