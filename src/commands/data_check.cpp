#include <algorithm>

#include "xmutest/commands/data.h"
#include "xmutest/data/label_alignment.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/models/plugin.h"
#include "xmutest/registry/model_files.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/tokenizers/tokenizer.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

struct EncoderLimits {
  Tokenizer tokenizer;
  size_t max_tokens;

  void count_tokens(const Post& post, DataReport::TokenStatistics& token_statistics) {
    const TokenIds ids = tokenizer.encode(to_word_sequence(split_words(post.text)), INT32_MAX).front().ids;
    token_statistics.max_sequence_length = max_tokens;
    token_statistics.total_count += ids.size() - 2;
    token_statistics.unknown_count += tokenizer.count_unknown_tokens(ids);
    token_statistics.long_post_count += ids.size() > max_tokens ? 1U : 0U;
  }
};

/// Counts the labels and identifies the benign ones. With `binary`, merges the others into one.
void add_label_statistics(DataReport& report, const LabelSchema& schema, bool binary) {
  const LabelSet& label_set = schema.label_set();
  if (label_set.size() == 0) return;
  if (binary || !schema.source().requested_benign_labels.empty()) schema.check_benign_labels_resolved();
  report.benign_labels = label_set.get_benign_names();
  report.benign_evidence = schema.describe_evidence();
  for (size_t i = 0; i < label_set.size(); ++i)
    report.label_counts.emplace_back(label_set.names()[i], schema.get_post_count(i));
  if (binary) {
    log_binarized_labels(schema, label_set);
    const LabelSet binary_label_set =
        label_set.get_benign_index() ? label_set.merge_classes(/*is_binary=*/true) : LabelSet::make_binary_label_set();
    std::vector<std::pair<std::string, size_t>> binary_label_counts;
    for (const std::string& name : binary_label_set.names()) binary_label_counts.emplace_back(name, 0);
    for (const auto& [name, count] : report.label_counts)
      binary_label_counts[binary_label_set.get_binary_class_index(label_set.is_benign_label(name))].second += count;
    report.label_counts = std::move(binary_label_counts);
  }
  IssueList multi_label_issues;
  for (const auto& label : report.label_counts) {
    if (label.first.find_first_of(",;|") != std::string::npos)
      multi_label_issues.add([&] { return quote(label.first); });
  }
  report.issue_categories.push_back(
      {"label_lists", "Lists of labels, each treated as one class unless --binary merges them", multi_label_issues});
}

DataReport check_file(const std::string& path, const CheckOptions& options,
                      std::optional<EncoderLimits>& encoder_limits, std::span<const DataReport> previous_reports) {
  std::map<RowIssue, IssueList> row_errors;
  const auto on_row_error = [&](RowIssue row_error, const std::string& message) {
    row_errors[row_error].add([&] { return message; });
  };
  PostReader reader(
      path, options.read_options,
      {.read_annotations = true, .requested_benign_labels = options.benign_labels, .on_issue = on_row_error});
  DataReport report{.statistics =
                        DatasetStatistics(reader.table().origin(), /*tracks_overlap=*/options.input_paths.size() > 1)};
  DataReport::TokenStatistics token_statistics;
  while (const auto post = reader.next()) {
    report.statistics.add(*post);
    if (encoder_limits) encoder_limits->count_tokens(*post, token_statistics);
  }
  if (encoder_limits) report.token_statistics = token_statistics;
  report.columns_description = reader.describe_columns();
  const DatasetStatistics::Duplicates duplicates = report.statistics.finish();
  report.issue_categories = {
      {"bad_rationales", "Rationales that do not fit their post", row_errors[RowIssue::bad_rationale]},
      {"missing_phrases", "Phrases not found", row_errors[RowIssue::missing_phrase]},
      {"no_label", "Posts skipped for a missing label", row_errors[RowIssue::no_label]},
      {"ignored_label", "Posts left out by --ignore-label", row_errors[RowIssue::ignored_label]},
      {"no_majority", "Posts skipped for no majority label", row_errors[RowIssue::no_majority]},
      {"blank", "Blank posts", report.statistics.blank_post_issues},
      {"repeated_ids", "Repeated ids", duplicates.duplicate_ids},
      {"duplicates", "Duplicates", duplicates.duplicate_texts},
      {"conflicts", "Conflicting labels", duplicates.label_conflicts}};
  for (size_t file_number = 1; const DataReport& other_report : previous_reports) {
    report.issue_categories.push_back({fmt::format("overlap_with_{}", file_number++),
                                       "Overlap with " + quote(other_report.statistics.origin().name),
                                       report.statistics.find_overlap(other_report.statistics)});
  }
  add_label_statistics(report, reader.label_schema(), options.read_options.is_binary);
  return report;
}

}  // namespace

void CheckOptions::register_options(Options& options) {
  options.add("files", input_paths, "FILE...", "Tables of posts; with several, their overlap is reported too")
      .mark_positional()
      .mark_input();
  options.add("encoder", encoder_name, "NAME|DIR", "Count this encoder's unknown tokens and over-long posts")
      .mark_input();
  options.add("json", json, "Print one JSON object instead of text");
  register_benign_option(options, benign_labels);
  read_options.register_options(options);
  read_options.register_annotation_options(options);
}

std::vector<DataReport> check_data(const CheckOptions& options) {
  std::optional<EncoderLimits> encoder_limits;
  if (!options.encoder_name.empty()) {
    const fs::path directory = locate_model(options.encoder_name, check_encoder_config);
    encoder_limits = {.tokenizer = Tokenizer::load(directory),
                      .max_tokens = get_neural_plugin().read_max_sequence_length(directory)};
  }
  std::vector<DataReport> reports;
  reports.reserve(options.input_paths.size());
  for (const std::string& path : options.input_paths)
    reports.push_back(check_file(path, options, encoder_limits, reports));
  return reports;
}

}  // namespace xmutest
