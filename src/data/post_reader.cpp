#include "xmutest/data/post_reader.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "cells.h"
#include "label_parser.h"
#include "literal.h"
#include "post_columns.h"
#include "rationales.h"
#include "xmutest/data/labels.h"
#include "xmutest/io/csv.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

void PassthroughColumns::append_cells(const Post& post, std::vector<Cell>& cells) const {
  for (const size_t index : indices) cells.push_back({index < post.cells.size() ? post.cells[index] : ""});
}

struct PostReader::State {
  PostColumns columns;
  /// One for each rationale column.
  std::vector<RationaleReader> rationale_readers;
  Row row;
  size_t row_count = 0;
  std::map<RowIssue, size_t> issue_counts;

  std::optional<LabelParser> label_parser;
  LabelSchema label_schema;
  /// Posts that may prove to be unlabeled at the end of the file: those before the label column first appears in JSON,
  /// and those with a possible placeholder label. Their text is not stored.
  std::vector<Post> possibly_unlabeled_posts;
  std::optional<size_t> answer_column;
  std::optional<size_t> benign_labels_column;
  std::vector<std::string> declared_benign_labels;
  bool is_finished = false;

  /// Prodigy's `answer` field for the proposed label and spans: accept, reject or ignore.
  [[nodiscard]] std::string_view get_answer() const { return get_cell(row, answer_column); }

  void find_columns(const Table& table, const ReadOptions& options, const Config& config) {
    columns = PostColumns(table, options, config.read_annotations);
    if (columns.label_index)
      label_parser.emplace(options.label_options, table.get_class_names(*columns.label_index),
                           config.requested_benign_labels);
    if (config.read_annotations) {
      answer_column = find_column(table, "answer");
      if (answer_column == columns.label_index || answer_column == columns.text_index) answer_column.reset();
      benign_labels_column = find_column(table, kBenignLabelsColumn);
    }
    rationale_readers.clear();
    for (const size_t column : columns.rationale_indices)
      rationale_readers.emplace_back(options.rationale_format, table.columns()[column]);
  }
};

PostReader::PostReader(const fs::path& path, ReadOptions options, Config config)
    : options_(std::move(options)),
      config_(std::move(config)),
      table_(open_post_table(path, options_)),
      state_(std::make_unique<State>()) {
  if (!table_->columns().empty()) state_->find_columns(*table_, options_, config_);
}

PostReader::~PostReader() = default;

bool PostReader::has_labels() const {
  return state_->columns.label_index.has_value();
}

bool PostReader::has_rationales() const {
  return !state_->columns.rationale_indices.empty();
}

const LabelSchema& PostReader::label_schema() const {
  return state_->label_schema;
}

std::string PostReader::describe_columns() const {
  return state_->columns.describe_mapping(*table_);
}

PassthroughColumns PostReader::get_extra_columns(const std::function<bool(std::string_view)>& is_reserved) const {
  const PostColumns& columns = state_->columns;
  PassthroughColumns extra_columns;
  for (size_t i = 0; i < table_->columns().size(); ++i) {
    std::string name = columns.is_escaped ? unescape_formula(table_->columns()[i]) : table_->columns()[i];
    const bool is_rationale_column =
        columns.rationale_indices == std::vector{i} && normalize_column_name(name) == "rationale";
    if (i == columns.text_index || i == columns.id_index || (i == columns.label_index && !columns.has_label_votes) ||
        is_rationale_column)
      continue;
    if (is_reserved(name)) {
      const auto has_same_name = [&](const std::string& other_name) {
        return normalize_column_name(other_name) == normalize_column_name(name);
      };
      while (std::ranges::any_of(table_->columns(), has_same_name)) name.insert(0, "input_");
    }
    extra_columns.names.push_back(std::move(name));
    extra_columns.indices.push_back(i);
  }
  return extra_columns;
}

void PostReader::report_issue(RowIssue issue, const Post& post, const std::string& description) {
  constexpr size_t kMaxWarningCount = 3;
  const std::string message =
      fmt::format("{} (id {}): {}", table_->origin().format_location(post.line_number), quote(post.id), description);
  if (config_.on_issue) return config_.on_issue(issue, message);
  if (issue == RowIssue::bad_rationale && options_.bad_rationale_policy == ReadOptions::BadRationalePolicy::error) {
    throw UserError("{}. Correct it, or pass --bad-rationales ignore to skip such rationales.", message);
  }
  const bool is_expected = issue == RowIssue::no_majority || issue == RowIssue::ignored_label;
  if (++state_->issue_counts[issue] <= kMaxWarningCount && !is_expected) log_warning("{}; skipping it.", message);
}

void PostReader::report_missing_label(const Post& post) {
  report_issue(
      RowIssue::no_label, post,
      post.label.empty() ? "the post has no label" : fmt::format("the post has no label, only {}", quote(post.label)));
}

void PostReader::finish_labels() {
  const std::optional<size_t> column = state_->columns.label_index;
  if (!column) return;
  const std::string& column_name = table_->columns()[*column];
  LabelSchema::Source source{
      .file_name = table_->name(),
      .column_name = column_name,
      .is_generic_column = options_.label_column.empty() || normalize_column_name(column_name) == "label",
      .requested_benign_labels = config_.requested_benign_labels,
      .declared_benign_labels = state_->declared_benign_labels,
      .class_names = table_->get_class_names(*column)};
  if (const std::string& positive_label = options_.label_options.positive_label; !positive_label.empty())
    source.declared_benign_labels = {is_benign_name(positive_label) ? positive_label : negate_label(positive_label)};
  source.is_one_vs_rest = !options_.label_options.positive_label.empty();
  state_->label_schema.finish(std::move(source));
  for (const Post& post : std::exchange(state_->possibly_unlabeled_posts, {})) {
    if (post.label.empty() || state_->label_schema.is_unlabeled(post.label)) report_missing_label(post);
  }
}

void PostReader::finish() {
  if (std::exchange(state_->is_finished, true)) return;
  finish_labels();
  static const std::map<RowIssue, std::string_view> kIssueSummaries{
      {RowIssue::bad_rationale, "bad rationales ignored"},
      {RowIssue::missing_phrase, "phrases not found in their posts"},
      {RowIssue::no_majority, "posts left out with no majority label"},
      {RowIssue::no_label, "unlabelled posts left out"},
      {RowIssue::ignored_label, "posts left out by --ignore-label"}};
  for (const auto& [issue, issue_count] : state_->issue_counts) {
    log_line(issue == RowIssue::ignored_label ? LogLevel::info_once : LogLevel::warning,
             fmt::format("{}: {}: {}. `xmutest data check` lists them.", table_->name(), kIssueSummaries.at(issue),
                         issue_count));
  }
}

bool PostReader::read_label(Post& post) {
  if (!state_->label_parser) return true;
  post.label = trim(get_cell(state_->row, state_->columns.label_index));
  if (state_->columns.has_label_votes && !is_missing_value(post.label)) {
    post.label_votes = parse_votes(post.label, table_->origin().format_location(post.line_number));
    post.label = find_majority_label(post.label_votes);
    if (post.label.empty())
      report_issue(RowIssue::no_majority, post, "no label has a majority of " + quote_values(post.label_votes));
    if (post.label.empty()) return false;
  }
  if (state_->get_answer() == "ignore") post.label.clear();
  if (state_->get_answer() == "reject" && !post.label.empty()) post.label = negate_label(post.label);
  ParsedLabel parsed_label = state_->label_parser->parse(post.label, table_->origin(), post.line_number);
  if (parsed_label.status == ParsedLabel::Status::ignored) {
    report_issue(RowIssue::ignored_label, post, "the label is " + quote(post.label));
    return false;
  }
  if (parsed_label.status == ParsedLabel::Status::missing && !trim(post.text).empty()) {
    state_->label_schema.add_unlabeled_post(post.label);
    report_missing_label(post);
  }
  post.label = std::move(parsed_label.label);
  return true;
}

void PostReader::add_post_to_schema(const Post& post) {
  const bool is_possibly_unlabeled =
      has_labels() ? LabelSchema::is_possible_placeholder(post.label) : !table_->is_delimited();
  if (is_possibly_unlabeled && !trim(post.text).empty())
    state_->possibly_unlabeled_posts.push_back({.id = post.id, .label = post.label, .line_number = post.line_number});
  if (post.label.empty()) return;
  state_->label_schema.add_post(post.label, post.text, std::ranges::contains(post.rationale, 1));
  if (!state_->declared_benign_labels.empty() || !state_->benign_labels_column) return;
  for (const Literal& item : parse_list(get_cell(state_->row, state_->benign_labels_column)).value_or(Literal()).items)
    state_->declared_benign_labels.push_back(item.text);
}

void PostReader::read_rationales(Post& post) {
  if (state_->get_answer() == "reject" || state_->get_answer() == "ignore") return;
  for (size_t i = 0; RationaleReader& rationale_reader : state_->rationale_readers) {
    ParsedRationales parsed_rationales =
        rationale_reader.read_cell(state_->columns.get_rationale_cell(state_->row, i++), post.text);
    for (const std::string& description : parsed_rationales.errors)
      report_issue(RowIssue::bad_rationale, post, description);
    for (const std::string& phrase : parsed_rationales.missing_phrases) {
      report_issue(RowIssue::missing_phrase, post, fmt::format("the phrase {} is not in the post", quote(phrase)));
    }
    std::ranges::move(parsed_rationales.masks, std::back_inserter(post.annotator_masks));
  }
  combine_annotations(post, options_.combine_mode);
}

std::optional<Post> PostReader::next() {
  Row& row = state_->row;
  const PostColumns& columns = state_->columns;
  while (table_->next(row)) {
    if (columns.column_count != table_->columns().size() || columns.column_count == 0)
      state_->find_columns(*table_, options_, config_);
    if (columns.is_escaped) std::ranges::transform(row.cells, row.cells.begin(), unescape_formula);
    Post post{.id = std::string(trim(get_cell(row, columns.id_index))),
              .text = columns.read_text(*table_, row),
              .line_number = row.line};
    ++state_->row_count;
    if (post.id.empty()) post.id = get_default_id(*table_, row, state_->row_count);
    if (!read_label(post)) continue;
    read_rationales(post);
    if (config_.read_annotations) add_post_to_schema(post);
    if (config_.keep_cells) post.cells = row.cells;
    return post;
  }
  finish();
  return std::nullopt;
}

Corpus PostReader::read_all_posts() {
  Corpus corpus{.origin = table_->origin()};
  while (auto post = next()) corpus.posts.push_back(*std::move(post));
  corpus.has_labels = has_labels();
  corpus.columns = table_->columns();
  if (corpus.posts.empty())
    throw UserError("{} has a header and no posts{}.", corpus.name(),
                    state_->row_count > 0 ? " that are not left out" : "");
  if (!corpus.has_labels) return corpus;
  corpus.label_schema = label_schema();
  std::erase_if(corpus.posts, [&](const Post& post) {
    const bool is_placeholder =
        LabelSchema::is_possible_placeholder(post.label) && label_schema().is_unlabeled(post.label);
    return (post.label.empty() || is_placeholder) && !trim(post.text).empty();
  });
  if (corpus.posts.empty()) {
    throw UserError("{}: no post has a label in the column {}. Choose another with --label-column, or delete this one.",
                    corpus.name(), quote(label_schema().source().column_name));
  }
  return corpus;
}

Corpus read_corpus(const fs::path& path, const ReadOptions& options,
                   const std::vector<std::string>& requested_benign_labels) {
  return PostReader(path, options, {.read_annotations = true, .requested_benign_labels = requested_benign_labels})
      .read_all_posts();
}

}  // namespace xmutest
