#include "xmutest/evaluation/eraser_export.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "xmutest/util/output_directory.h"

namespace xmutest {
namespace {

const std::vector<std::string> kEraserFiles{"docs.jsonl", "annotations.jsonl", "results.jsonl", "faithfulness.jsonl"};

/// Without a record of its outputs, `directory` counts as an earlier export only if it has all of `kEraserFiles`.
OutputDirectory open_eraser_directory(const fs::path& directory) {
  const auto file_exists = [&](const std::string& name) { return fs::exists(directory / name); };
  return {directory, "eraser",
          [&] { return std::ranges::all_of(kEraserFiles, file_exists) ? kEraserFiles : std::vector<std::string>(); }};
}

/// Returns indices into `run.scored_indices`, with the first post that has a non-empty rationale moved to the front.
/// The ERASER scorer computes hard-rationale metrics only if the first result has one.
std::vector<size_t> get_export_order(const EvaluationRun& run) {
  std::vector<size_t> order(run.scored_indices.size());
  std::ranges::iota(order, size_t{0});
  const auto first_rationale_it = std::ranges::find_if(order, [&](size_t index) {
    return count_nonzero(run.explainer_column.records[run.scored_indices[index]].rationale) > 0;
  });
  if (first_rationale_it != order.end()) std::rotate(order.begin(), first_rationale_it, first_rationale_it + 1);
  return order;
}

Json make_annotation_json(const Post& post, const LabelSet& label_set) {
  const std::vector<std::string_view> words = split_words(post.text);
  Json evidences = Json::array();
  for (const auto [begin, end] : extract_spans(post.rationale)) {
    evidences.push_back({{"text", fmt::to_string(fmt::join(std::span(words).subspan(begin, end - begin), " "))},
                         {"docid", post.id},
                         {"start_token", begin},
                         {"end_token", end},
                         {"start_sentence", 0},
                         {"end_sentence", 1}});
  }
  const auto label_index = label_set.find(post.label);
  return {{"annotation_id", post.id},
          {"query", ""},
          {"classification", label_index ? label_set.names()[*label_index] : post.label},
          {"evidences", Json::array({evidences})},
          {"docids", Json::array({post.id})}};
}

Json make_rationale_json(const std::string& id, const Explanation& record) {
  Json json{{"docid", id}, {"hard_rationale_predictions", Json::array()}};
  for (const auto [begin, end] : extract_spans(record.rationale)) {
    json["hard_rationale_predictions"].push_back({{"start_token", begin}, {"end_token", end}});
  }
  if (!record.scores.empty()) json["soft_rationale_predictions"] = record.scores;
  return json;
}

Json make_faithfulness_json(const Faithfulness& faithfulness, const LabelSet& label_set) {
  const auto make_scores_json = [&](const Probabilities& probabilities) {
    Json json;
    for (size_t i = 0; i < probabilities.size(); ++i) json[label_set.names()[i]] = probabilities[i];
    return json;
  };
  const auto make_perturbed_json = [&](const Faithfulness::PerturbedOutputs& perturbed_outputs) {
    return Json{{"comprehensiveness_classification_scores", make_scores_json(perturbed_outputs.rationale_removed)},
                {"sufficiency_classification_scores", make_scores_json(perturbed_outputs.rationale_only)}};
  };
  Json json{{"classification", label_set.names()[argmax(faithfulness.full_input_probabilities)]},
            {"classification_scores", make_scores_json(faithfulness.full_input_probabilities)}};
  json.update(make_perturbed_json(faithfulness.rationale_outputs));
  for (size_t i = 0; const Faithfulness::PerturbedOutputs& outputs : faithfulness.aopc_outputs) {
    json["thresholded_scores"].push_back(make_perturbed_json(outputs));
    json["thresholded_scores"].back()["threshold"] = kAopcPercentages.at(i++) / 100.0;
  }
  return json;
}

}  // namespace

void check_eraser_directory(const fs::path& directory) {
  const OutputDirectory output_directory = open_eraser_directory(directory);
  for (const std::string& name : kEraserFiles) output_directory.check_replaceable(name);
}

void stage_eraser_files(const EvaluationRun& run, const fs::path& directory, FileTransaction& transaction) {
  OutputDirectory output_directory = open_eraser_directory(directory);
  OutputFile documents_file(output_directory.stage(transaction, kEraserFiles[0]));
  OutputFile annotations_file(output_directory.stage(transaction, kEraserFiles[1]));
  OutputFile results_file(output_directory.stage(transaction, kEraserFiles[2]));
  // A separate file, since the ERASER scorer fails on a predicted class that no annotation has, such as the benign one.
  OutputFile faithfulness_file(output_directory.stage(transaction, kEraserFiles[3]));
  // ASCII-escaped, since the ERASER scorer reads files in the locale's encoding.
  const auto format_line = [](const Json& json) { return json.dump(-1, ' ', /*ensure_ascii=*/true) + "\n"; };
  for (const size_t scored_index : get_export_order(run)) {
    const size_t post_index = run.scored_indices[scored_index];
    const Post& post = run.posts[post_index];
    documents_file.write(format_line({{"docid", post.id}, {"document", normalize_whitespace(post.text)}}));
    annotations_file.write(format_line(make_annotation_json(post, run.explainer_column.label_set)));
    Json result{{"annotation_id", post.id},
                {"rationales", Json::array({make_rationale_json(post.id, run.explainer_column.records[post_index])})}};
    results_file.write(format_line(result));
    if (run.faithfulness.empty()) continue;
    result.update(make_faithfulness_json(run.faithfulness[scored_index], run.explainer_column.label_set));
    faithfulness_file.write(format_line(result));
  }
  for (OutputFile* file : {&documents_file, &annotations_file, &results_file, &faithfulness_file}) file->commit();
  output_directory.stage_manifest(transaction);
}

}  // namespace xmutest
