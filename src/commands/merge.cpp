#include "xmutest/commands/merge.h"

#include <algorithm>

#include <deque>
#include <unordered_map>

#include "xmutest/data/label_alignment.h"
#include "xmutest/evaluation/record_matcher.h"
#include "xmutest/explain/merge.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

/// A file of word explanations, whose classes and columns are taken from its first records.
class MergeInput {
 public:
  MergeInput(const std::string& path, const std::string& encoding) : reader_(path, encoding) {
    constexpr size_t kPreviewRecordCount = 10'000;
    while (preview_rows_.size() < kPreviewRecordCount) {
      std::optional<ExplanationRow> entry = reader_.next();
      if (!entry) break;
      preview_rows_.push_back(*std::move(entry));
    }
    if (!reader_.has_word_explanations())
      throw UserError("{} has no 'rationale' or 'scores'. Give the results of explain, consult or merge.",
                      origin().name);
  }

  [[nodiscard]] const Origin& origin() const { return reader_.table().origin(); }
  [[nodiscard]] const PassthroughColumns& get_passthrough_columns() const { return reader_.get_extra_columns(); }
  /// Only before the first call of `next`.
  [[nodiscard]] std::vector<Explanation> get_preview() const {
    return preview_rows_ | std::views::transform(&ExplanationRow::record) | std::ranges::to<std::vector>();
  }

  std::optional<ExplanationRow> next() {
    if (preview_rows_.empty()) return reader_.next();
    ExplanationRow entry = std::move(preview_rows_.front());
    preview_rows_.pop_front();
    return entry;
  }

 private:
  ExplanationReader reader_;
  std::deque<ExplanationRow> preview_rows_;
};

struct OutputSchema {
  LabelSet label_set;
  ResultFields fields;
};

std::string get_model_fingerprint(std::span<const Explanation> records) {
  return records.empty() || !records.front().provenance ? "" : records.front().provenance->model_fingerprint;
}

/// Throws if the files cannot be merged in this order, or at all.
OutputSchema infer_output_schema(const MergeInput& first_input, const MergeInput& second_input,
                                 std::span<const std::string> benign_labels) {
  const std::vector<Explanation> first_records = first_input.get_preview();
  const std::vector<Explanation> second_records = second_input.get_preview();
  const auto has_probabilities = [](const Explanation& record) { return !record.probabilities.empty(); };
  const auto has_status = [](const Explanation& record) { return record.llm_annotation.status.has_value(); };
  OutputSchema schema{.label_set = get_predicted_label_set(first_records, benign_labels),
                      .fields = {.has_probabilities = std::ranges::any_of(first_records, has_probabilities),
                                 .has_word_explanations = true,
                                 .has_llm_annotation = std::ranges::any_of(first_records, has_status) ||
                                                       std::ranges::any_of(second_records, has_status),
                                 .has_agreement = true}};
  if (!schema.fields.has_probabilities && std::ranges::any_of(second_records, has_probabilities)) {
    log_warning("the labels and scores are those of the first file, but {} looks like the classifier's. Name it first.",
                second_input.origin().name);
  }
  const LabelSet second_label_set = get_predicted_label_set(second_records, {});
  if (benign_labels.empty() && schema.label_set.get_benign_index() && second_label_set.get_benign_index() &&
      schema.label_set.has_same_names(second_label_set) &&
      !schema.label_set.is_benign_label(second_label_set.get_benign_names().front())) {
    throw UserError("{} takes {} as benign, and {} takes {}. Explain the posts again with the same --benign.",
                    first_input.origin().name, quote_values(schema.label_set.get_benign_names()),
                    second_input.origin().name, quote_values(second_label_set.get_benign_names()));
  }
  const std::string first_fingerprint = get_model_fingerprint(first_records);
  const std::string second_fingerprint = get_model_fingerprint(second_records);
  if (!first_fingerprint.empty() && !second_fingerprint.empty() && first_fingerprint != second_fingerprint) {
    log_warning(
        "{} and {} explain different models ({} and {}). The labels, scores and fingerprint are the first one's.",
        first_input.origin().name, second_input.origin().name, first_fingerprint, second_fingerprint);
  }
  return schema;
}

/// The post of two records. If neither has its text, that is a placeholder with the right number of words.
Post make_post(const ExplanationRow& first_row, const Explanation& second_record) {
  Post post = first_row.row;
  post.id = first_row.record.id;
  post.text = first_row.record.text.value_or(second_record.text.value_or(""));
  if (first_row.record.text || second_record.text) return post;
  const Explanation& source_record = first_row.record.is_missing_prediction() ? second_record : first_row.record;
  for (size_t remaining_word_count = std::max(source_record.rationale.size(), source_record.scores.size());
       remaining_word_count > 0; --remaining_word_count)
    post.text += "? ";
  return post;
}

}  // namespace

void MergeRule::register_options(Options& options) {
  options.add("intersection", use_intersection, "Use the intersection of the two rationales instead of their union");
}

void MergeOptions::register_options(Options& options) {
  options.add("first", first_path, "FIRST", "The classifier's explanations, whose labels and scores are kept")
      .mark_positional()
      .mark_input();
  options.add("second", second_path, "SECOND", "Explanations of the same posts, as from consult")
      .mark_positional()
      .mark_input();
  output.register_options(options);
  rule.register_options(options);
  register_benign_option(options, benign_labels);
  register_encoding_option(options, encoding);
}

void merge(const MergeOptions& options) {
  const ResultFormat format = options.output.resolve_format();
  for (const std::string& input_path : {options.first_path, options.second_path})
    options.output.check_not_input_path(input_path, "one of the two files");
  MergeInput first_input(options.first_path, options.encoding);
  MergeInput second_input(options.second_path, options.encoding);
  const OutputSchema schema = infer_output_schema(first_input, second_input, options.benign_labels);
  const size_t extra_column_count = first_input.get_passthrough_columns().names.size();
  ResultWriter writer(options.output.get_path(), format, schema.label_set, schema.fields,
                      first_input.get_passthrough_columns());
  ExplanationMerger merger(options.rule.use_intersection, schema.label_set);
  RecordMatcher matcher(second_input.origin(), [&] { return second_input.next(); });

  constexpr size_t kBatchSize = 1000;
  std::vector<Post> posts;
  std::vector<Explanation> records;
  std::unordered_map<std::string, size_t> line_by_id;
  std::vector<std::string> missing_ids;
  while (std::optional<ExplanationRow> entry = first_input.next()) {
    const auto [existing_entry, is_new] =
        line_by_id.try_emplace(strip_zero_decimals(entry->record.id), entry->row.line_number);
    if (!is_new)
      throw_duplicate_id(first_input.origin(), existing_entry->second, entry->row.line_number, existing_entry->first);
    std::optional<ExplanationRow> matched_entry = matcher.take_record(entry->record.id, entry->record.text);
    if (!matched_entry) missing_ids.push_back(entry->record.id);
    if (!matched_entry || !missing_ids.empty()) continue;
    const Post& post = posts.emplace_back(make_post(*entry, matched_entry->record));
    align_record_to_post(*entry, first_input.origin(), post, first_input.origin(), /*requires_words=*/true);
    align_record_to_post(*matched_entry, second_input.origin(), post, first_input.origin(), /*requires_words=*/true);
    records.push_back(merger.merge_explanations(entry->record, matched_entry->record));
    if (records.size() == kBatchSize) writer.write(std::exchange(posts, {}), std::exchange(records, {}));
  }
  if (!missing_ids.empty())
    throw_missing_records(second_input.origin(), first_input.origin(), missing_ids, line_by_id.size());
  if (const size_t extra_count = matcher.finish(); extra_count > 0)
    log_info("{}: records left out, since {} lacks their ids: {}.", second_input.origin().name,
             first_input.origin().name, extra_count);
  writer.write(posts, records);
  writer.finish();

  const bool is_table = format == ResultFormat::csv || format == ResultFormat::xlsx;
  if (is_table && first_input.get_passthrough_columns().names.size() != extra_column_count)
    log_warning("{}: keys that its first records lack are omitted from the results.", first_input.origin().name);
  if (!options.output.name.empty()) log_info("Wrote {} posts to {}.", line_by_id.size(), options.output.name);
  if (merger.coverage().get_total_count() > 0) {
    log_info("Coverage: the LLM answered for {} posts. For the others, the other file's rationale is kept.",
             merger.coverage().describe_counts());
  }
  merger.log_agreement();
}

}  // namespace xmutest
