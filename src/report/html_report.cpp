#include "xmutest/report/html_report.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "formatted_table.h"
#include "xmutest/util/resources.h"

namespace xmutest {
namespace {

std::string_view get_page_resource(std::string_view name) {
  return get_embedded_resources().at("src/report/page/" + std::string(name));
}

/// Returns the negation of `is_harmful_post`, or null if it is unknown.
Json to_benign_flag(std::optional<bool> is_harmful_post) {
  return is_harmful_post ? Json(!*is_harmful_post) : Json();
}

Json make_benign_flag(const std::string& label, const LabelSet& label_set) {
  return to_benign_flag(is_harmful({.label = label}, label_set));
}

std::string get_class_name(const std::string& label, const LabelSet& label_set) {
  const auto index = label_set.find(label);
  return index ? label_set.names()[*index] : label;
}

/// Returns one digit per word: 0 if unmarked, 2 if marked as harmful regardless of the label, else 1.
std::string encode_mask(const Mask& mask, const std::function<bool(size_t)>& is_marked_harmful) {
  std::string digits;
  for (size_t word_index = 0; word_index < mask.size(); ++word_index)
    digits += mask[word_index] == 0 ? '0' : is_marked_harmful(word_index) ? '2' : '1';
  return digits;
}

Json make_prediction_json(const Post& post, const ExplainerColumn& explainer_column, const Explanation& record) {
  Json json{{"label", record.label},
            {"benign", to_benign_flag(is_harmful(record, explainer_column.label_set))},
            {"marks", encode_mask(record.rationale,
                                  [&](size_t word_index) { return record.is_word_marked_harmful(word_index); })}};
  for (const auto& [name, value] : record.probabilities) json["p"] = std::max(json.value("p", 0.0), value);
  for (const double score : record.scores) json["scores"].push_back(std::round(score * 1e4) / 1e4);
  if (json["benign"] == false && explains_harmful_class(record, explainer_column.label_set) == false)
    json["explains_benign"] = true;
  if (record.targets_harmful_class()) json["seeks_harm"] = true;
  if (const auto& faithfulness = record.faithfulness)
    json["check"] = {faithfulness->comprehensiveness, faithfulness->sufficiency};
  if (record.llm_annotation.status && record.is_missing_prediction())
    json["status"] = get_status_name(*record.llm_annotation.status);
  const Json is_gold_benign = make_benign_flag(post.label, explainer_column.label_set);
  if (!explainer_column.is_binary && explainer_column.label_set.find(post.label) &&
      explainer_column.label_set.find(record.label)) {
    json["wrong"] = explainer_column.label_set.find(post.label) != explainer_column.label_set.find(record.label);
  } else if (!is_gold_benign.is_null() && !json["benign"].is_null()) {
    json["wrong"] = is_gold_benign != json["benign"];
  }
  return json;
}

Json make_rewrite_json(const RewriteResult& rewrite_result) {
  Json json{{"outcome", rewrite_result.get_outcome_name()}};
  if (const auto& rewrite = rewrite_result.rewrite) {
    json.update({{"harm", rewrite->harm_probability}, {"similarity", rewrite->similarity}});
    for (const auto& [index, new_word] : rewrite->replacements) json["replaced"][std::to_string(index)] = new_word;
  }
  for (const Rewrite& alternative : rewrite_result.alternatives)
    json["others"].push_back(
        {{"text", alternative.text}, {"harm", alternative.harm_probability}, {"similarity", alternative.similarity}});
  if (rewrite_result.judge_harm_probability) json["judged"] = *rewrite_result.judge_harm_probability;
  return json;
}

/// Returns the LLM's part of the merged `record` if `is_llm_part`, else the classifier's part.
Explanation extract_merged_part(Explanation record, bool is_llm_part) {
  for (size_t word_index = 0; const std::string& source : std::exchange(record.word_sources, {})) {
    record.rationale[word_index++] =
        source == "both" || (source != "none" && (source == kLlmMethod) == is_llm_part) ? 1 : 0;
  }
  if (!is_llm_part)
    return {.label = record.label,
            .probabilities = record.probabilities,
            .method = record.method,
            .scores = record.scores,
            .rationale = record.rationale};
  return {.label = record.label,
          .method = kLlmMethod,
          .rationale = record.llm_annotation.has_failed() ? Mask() : record.rationale,
          .llm_annotation = record.llm_annotation};
}

Json make_table_json(const FormattedTable& formatted_table) {
  Json rows;
  for (const FormattedTable::Row& row : formatted_table.rows) {
    Json cells = Json::array();
    for (const FormattedTable::Cell& cell : row.cells) cells.push_back({cell.value, cell.detail, cell.is_highlighted});
    rows.push_back({{"name", row.name}, {"measured", row.kind == ScoreRow::Kind::measured}, {"cells", cells}});
  }
  return {{"title", formatted_table.title},
          {"headings", formatted_table.headings},
          {"rows", rows},
          {"notes", formatted_table.notes},
          {"secondary", formatted_table.is_secondary}};
}

/// Each point is [sweep value or row name, metric value], followed by the interval's bounds if it has one.
Json make_table_plot(const ScoreTable& table, const std::vector<Metric>& metrics) {
  const bool is_sweep = table.kind == ScoreTable::Kind::sweep;
  Json series = Json::array();
  for (const MetricInfo& metric_info : get_metric_infos()) {
    Json points;
    for (const ScoreRow& row : table.rows) {
      const auto& estimate = row.scores.metrics[metric_info.metric];
      if (!estimate || row.kind != ScoreRow::Kind::measured || !std::ranges::contains(metrics, metric_info.metric))
        continue;
      points.push_back({is_sweep ? Json(row.sweep_value) : Json(row.name), estimate->value});
      if (const auto& interval = estimate->interval)
        points.back().insert(points.back().end(), {interval->low, interval->high});
    }
    if (!points.is_null()) series.push_back({{"name", metric_info.heading}, {"points", points}});
  }
  return {{"title", table.title}, {"x", table.row_heading}, {"series", series}};
}

Json make_training_plot(const Report& report, const char* title, double EpochMetrics::* field) {
  Json series = Json::array();
  for (const TrainingCurve& curve : report.curves) {
    series.push_back({{"name", curve.name}, {"points", Json::array()}});
    for (const EpochMetrics& epoch : curve.epochs) series.back()["points"].push_back({epoch.number, epoch.*field});
  }
  return {{"title", title}, {"x", "epoch"}, {"series", series}};
}

Json make_plots(const Report& report) {
  using enum Metric;
  Json plots = Json::array();
  for (const ScoreTable& table : report.tables) {
    if (table.kind == ScoreTable::Kind::sweep) plots.push_back(make_table_plot(table, {accuracy, f1, macro_f1}));
    if (table.kind == ScoreTable::Kind::ablation)
      plots.push_back(make_table_plot(table, {macro_f1, token_f1, token_f1_mean, comprehensiveness}));
  }
  plots.push_back(make_training_plot(report, "Validation macro-F1", &EpochMetrics::validation_macro_f1));
  plots.push_back(make_training_plot(report, "Training loss on the labels", &EpochMetrics::class_loss));
  return plots;
}

}  // namespace

HtmlReportWriter::HtmlReportWriter(const fs::path& path) : file_(path) {
  file_.write(fmt::format("{}<style>\n{}</style>\n<script type=\"application/json\" id=\"data\">[\n",
                          get_page_resource("page.html"), get_page_resource("page.css")));
}

// Only "<" can close the script element that holds the data, so it is written as a JSON escape.
void HtmlReportWriter::write_data(const Json& value) {
  const std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  file_.write(fmt::to_string(fmt::join(split_at(text, "<"), "\\u003c")));
}

size_t HtmlReportWriter::get_column_index(const std::string& name) {
  if (!std::ranges::contains(column_names_, name)) column_names_.push_back(name);
  return static_cast<size_t>(std::ranges::find(column_names_, name) - column_names_.begin());
}

void HtmlReportWriter::add_post(const Post& post, std::span<const Prediction> predictions) {
  Json json{{"id", post.id}, {"words", split_words(post.text)}, {"lanes", Json::array()}};
  if (!predictions.empty() && (!post.label.empty() || !post.rationale.empty())) {
    const LabelSet& label_set = predictions.front().explainer_column.label_set;
    json["human"] = {{"label", get_class_name(post.label, label_set)},
                     {"benign", make_benign_flag(post.label, label_set)},
                     {"marks", encode_mask(post.rationale, [](size_t /*word*/) { return true; })}};
  }
  for (const auto& [explainer_column, record] : predictions) {
    if (predictions.size() == 1 && !record.word_sources.empty() && record.llm_annotation.status) {
      json["lanes"][get_column_index("classifier")] =
          make_prediction_json(post, explainer_column, extract_merged_part(record, false));
      // The LLM's own label is not kept in a merged record.
      Json& llm_json = json["lanes"][get_column_index(kLlmMethod)] =
          make_prediction_json(post, explainer_column, extract_merged_part(record, true));
      llm_json["label"] = "";
      llm_json.erase("wrong");
    }
    json["lanes"][get_column_index(explainer_column.name)] = make_prediction_json(post, explainer_column, record);
    if (record.rewrite_result.outcome != RewriteResult::Outcome::none)
      json["softening"] = make_rewrite_json(record.rewrite_result);
  }
  write_data(json);
  file_.write(",\n");
}

void HtmlReportWriter::finish(const Report& report) {
  Json formatted_tables = Json::array();
  for (const FormattedTable& formatted_table : format_tables(report.tables))
    formatted_tables.push_back(make_table_json(formatted_table));
  Json provenance = Json::array();
  for (const auto& [key, value] : get_provenance_entries(report)) provenance.push_back(Json::array({key, value}));
  write_data({{"title", report.title},
              {"lanes", column_names_},
              {"sheets", formatted_tables},
              {"plots", make_plots(report)},
              {"provenance", provenance}});
  file_.write("\n]</script>\n<script>\n\"use strict\";\n");
  for (const char* name : {"tables.js", "plots.js", "rewrite.js", "posts.js"}) file_.write(get_page_resource(name));
  file_.write("</script>\n</body>\n</html>\n");
  file_.commit();
}

}  // namespace xmutest
