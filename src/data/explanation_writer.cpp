#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cells.h"
#include "xmutest/data/explanation.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

std::string format_json_string(std::string_view value) {
  return Json(value).dump();
}

Cell make_string_list_cell(const auto& values) {
  std::vector<std::string> items(values.size());
  std::ranges::transform(values, items.begin(), format_json_string);
  return {fmt::format("[{}]", fmt::join(items, ", ")), Cell::Type::list};
}

Cell make_number_cell(std::optional<double> value) {
  return {value ? fmt::to_string(*value) : "", Cell::Type::number};
}

/// A record without a prediction gets an empty cell, which is distinct from an all-zero list.
Cell make_number_list_cell(const Explanation& record, const auto& values) {
  return {record.is_missing_prediction() ? "" : fmt::to_string(values), Cell::Type::list};
}

using NamedCells = std::vector<std::pair<std::string_view, Cell>>;
constexpr std::string_view kRewriteField = "rewrite";

NamedCells make_rewrite_fields(const Explanation& record) {
  const RewriteResult& rewrite_result = record.rewrite_result;
  const Rewrite rewrite = rewrite_result.rewrite.value_or(Rewrite());
  const std::string text = record.text.value_or("");
  const auto words = split_words(text);
  Json replacements_json = Json::array();
  for (const auto& [index, replacement] : rewrite.replacements)
    replacements_json.push_back({{"index", index}, {"word", words[index]}, {"with", replacement}});
  Json alternatives = Json::array();
  for (const Rewrite& alternative : rewrite_result.alternatives)
    alternatives.push_back({{kRewriteField, alternative.text},
                            {"harm", alternative.harm_probability},
                            {"similarity", alternative.similarity}});
  const bool is_blank = record.label.empty();
  const auto make_metric_cell = [&](double value) {
    return is_blank || !rewrite_result.rewrite ? make_number_cell({}) : make_number_cell(value);
  };
  return {{"outcome", {std::string(rewrite_result.get_outcome_name())}},
          {kRewriteField, {rewrite.text}},
          {"replaced", {replacements_json.dump(), Cell::Type::list}},
          {"harm_before", is_blank ? make_number_cell({}) : make_number_cell(rewrite_result.original_harm_probability)},
          {"harm_after", make_metric_cell(rewrite.harm_probability)},
          {"harm_judged", make_number_cell(rewrite_result.judge_harm_probability)},
          {"similarity", make_metric_cell(rewrite.similarity)},
          {"runners_up", {alternatives.dump(), Cell::Type::list}}};
}

/// Returns the fields that follow the prediction and the words, which are the same in every output format.
NamedCells make_common_fields(const Explanation& record, ResultFields fields) {
  NamedCells cells = fields.has_rewrite ? make_rewrite_fields(record) : NamedCells();
  if (fields.has_word_explanations) {
    cells.insert(cells.end(), {{"method", {record.method}},
                               {"scores", make_number_list_cell(record, record.scores)},
                               {"rationale", make_number_list_cell(record, record.rationale)},
                               {"distances", make_number_list_cell(record, record.distances)}});
  }
  if (const auto& faithfulness = record.faithfulness; fields.has_faithfulness) {
    cells.insert(
        cells.end(),
        {{"comprehensiveness",
          make_number_cell(faithfulness ? std::optional(faithfulness->comprehensiveness) : std::nullopt)},
         {"sufficiency", make_number_cell(faithfulness ? std::optional(faithfulness->sufficiency) : std::nullopt)}});
  }
  if (fields.has_agreement) {
    cells.insert(cells.end(), {{"agreement", make_number_cell(record.agreement)},
                               {"sources", make_string_list_cell(record.word_sources)}});
  }
  if (const LlmAnnotation& annotation = record.llm_annotation; fields.has_llm_annotation) {
    cells.insert(cells.end(), {{"status", {annotation.status ? std::string(get_status_name(*annotation.status)) : ""}},
                               {"reason", {annotation.reason}},
                               {"llm", {annotation.llm_name}},
                               {"reported_llm", {annotation.reported_llm_name}},
                               {"phrases", make_string_list_cell(annotation.phrases)},
                               {"unmatched_phrases", make_string_list_cell(annotation.unmatched_phrases)}});
  }
  cells.emplace_back("precision", Cell{record.precision});
  return cells;
}

std::string format_json_value(const Cell& cell) {
  if (cell.text.empty()) return "null";
  return cell.type == Cell::Type::text ? format_json_string(cell.text) : cell.text;
}

}  // namespace

std::string to_json_line(const Explanation& record, ResultFields fields, std::string_view line_ending) {
  std::string line = fmt::format(R"({{"id": {}, "text": {})", format_json_string(record.id),
                                 record.text ? format_json_string(*record.text) : "null");
  if (fields.has_word_explanations && record.text)
    line += R"(, "words": )" + make_string_list_cell(split_words(*record.text)).text;
  std::vector<std::string> probabilities;
  probabilities.reserve(record.probabilities.size());
  for (const auto& [name, value] : record.probabilities)
    probabilities.push_back(fmt::format("{}: {}", format_json_string(name), value));
  line += fmt::format(R"(, "label": {}, "probabilities": {{{}}})", format_json_value({record.label}),
                      fmt::join(probabilities, ", "));
  for (const auto& [name, cell] : make_common_fields(record, fields)) {
    const bool may_be_empty = name == kRewriteField && record.rewrite_result.rewrite;
    line += fmt::format(R"(, "{}": {})", name, may_be_empty ? format_json_string(cell.text) : format_json_value(cell));
  }
  return line.append(line_ending);
}

std::vector<std::string> get_result_columns(std::span<const std::string> class_names, ResultFields fields) {
  std::vector<std::string> names{"id", "text", "label"};
  if (!fields.has_probabilities) class_names = {};
  for (const std::string& name : class_names) names.push_back(std::string(kProbabilityPrefix) + name);
  if (fields.has_word_explanations) names.emplace_back("marked_words");
  for (const auto& [name, cell] : make_common_fields({}, fields)) names.emplace_back(name);
  return names;
}

bool is_result_column(std::string_view name) {
  const std::string key = normalize_column_name(name);
  const auto has_key = [&](const std::string& column_name) { return normalize_column_name(column_name) == key; };
  return parse_probability_column(name) || key == "probabilities" || key == "words" ||
         std::ranges::any_of(kProvenanceColumns, has_key) ||
         std::ranges::any_of(get_result_columns({}, {.has_word_explanations = true,
                                                     .has_faithfulness = true,
                                                     .has_llm_annotation = true,
                                                     .has_agreement = true}),
                             has_key);
}

bool is_rewrite_column(std::string_view name) {
  const auto has_key = [key = normalize_column_name(name)](const auto& field) {
    return normalize_column_name(field.first) == key;
  };
  return is_result_column(name) || std::ranges::any_of(make_rewrite_fields({}), has_key);
}

std::vector<Cell> make_result_cells(const Explanation& record, std::span<const std::string> class_names,
                                    ResultFields fields) {
  const std::string text = record.text.value_or("");
  std::vector<Cell> cells{{record.id}, {text}, {record.label}};
  if (!fields.has_probabilities) class_names = {};
  for (const std::string& name : class_names) {
    const auto it = std::ranges::find(record.probabilities, name, [](const auto& entry) { return entry.first; });
    cells.push_back({it == record.probabilities.end() ? "" : fmt::to_string(it->second), Cell::Type::number});
  }
  if (fields.has_word_explanations) cells.push_back({format_marked_words(text, record.rationale)});
  for (auto& [name, cell] : make_common_fields(record, fields)) cells.push_back(std::move(cell));
  return cells;
}

}  // namespace xmutest
