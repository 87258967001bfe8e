#include "post_stream.h"

#include "xmutest/data/label_alignment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

PostStream::PostStream(const PostFiles& files, ResultFields fields, const std::function<void(const Post&)>& check_post)
    : files_(files), fields_(fields), format_(files.output.resolve_format()) {
  if (!files.shard.empty()) {
    shard_ = Shard::parse(files.shard);
    if (format_ != ResultFormat::jsonl && format_ != ResultFormat::terminal)
      throw UserError("a shard is written as JSON Lines. Give -o a .jsonl file; `xmutest join` writes any format.");
  }
  files.output.check_not_input_path(files.input_path, "the file of posts");
  const bool is_regular_input = files.input_path != "-" && fs::is_regular_file(files.input_path);
  if (is_regular_input) validate_input(check_post);
  const bool reads_annotations = is_regular_input && format_ == ResultFormat::html && validate_annotations();
  reader_ =
      std::make_unique<PostReader>(files.input_path, files.read_options,
                                   PostReader::Config{.read_annotations = reads_annotations, .keep_cells = is_table()});
  next_post_ = read_shard_post();
  if (!is_regular_input) extra_columns_ = get_extra_columns(*reader_);
}

void PostStream::validate_input(const std::function<void(const Post&)>& check_post) {
  constexpr size_t kMaxScoreLength = std::string_view("0.12345678, ").size();
  PostReader reader(files_.input_path, files_.read_options, {});
  while (const auto post = reader.next()) {
    if (check_post) check_post(*post);
    const size_t row_number = ++post_count_ + 1;
    if (format_ != ResultFormat::xlsx) continue;
    check_workbook_limits(row_number, post->text, "text");
    if (fields_.has_word_explanations)
      check_workbook_limits(row_number, std::string(kMaxScoreLength * count_words(post->text), '0'), "scores");
    if (fields_.has_rewrite) check_workbook_limits(row_number, std::string(6 * post->text.size(), '0'), "runners_up");
  }
  extra_columns_ = get_extra_columns(reader);
  post_count_ = (post_count_ + shard_.count - 1 - shard_.index) / shard_.count;
}

std::optional<Post> PostStream::read_shard_post() {
  std::optional<Post> post = reader_->next();
  while (post && read_count_++ % shard_.count != shard_.index) post = reader_->next();
  return post;
}

PassthroughColumns PostStream::get_extra_columns(const PostReader& reader) const {
  return reader.get_extra_columns(fields_.has_rewrite ? is_rewrite_column : is_result_column);
}

// An HTML page also shows the input's labels and rationales. Invalid ones are omitted and are not an error.
bool PostStream::validate_annotations() try {
  const auto throw_row_error = [](RowIssue row_error, const std::string& message) {
    if (row_error != RowIssue::missing_phrase && row_error != RowIssue::no_label) throw UserError("{}.", message);
  };
  PostReader reader(files_.input_path, files_.read_options, {.read_annotations = true, .on_issue = throw_row_error});
  while (reader.next()) continue;
  label_schema_ = reader.label_schema();
  return true;
} catch (const UserError& error) {
  log_info("The page leaves out the file's own labels and rationales; `xmutest eval -o` has flags for them. {}",
           error.what());
  return false;
}

std::optional<Post> PostStream::next() {
  if (!next_post_) return std::nullopt;
  if (!label_schema_ || label_schema_->is_unlabeled(next_post_->label)) next_post_->label.clear();
  return std::exchange(next_post_, read_shard_post());
}

void PostStream::begin_output(LabelSet label_set, const Json& settings, const std::string& model_fingerprint) {
  if (label_schema_ && has_benign_conflict(*label_schema_, label_set)) {
    log_info("The page leaves out the file's own labels, since {}, unlike in the model.",
             label_schema_->describe_evidence());
    label_schema_.reset();
  }
  stopwatch_ = Stopwatch();
  writer_ =
      std::make_unique<ResultWriter>(files_.output.get_path(), format_, std::move(label_set), fields_, extra_columns_);
  writer_->set_provenance(model_fingerprint, settings.dump(-1, ' ', false, Json::error_handler_t::replace));
  if (!files_.shard.empty()) writer_->mark_as_shard(files_.shard);
}

std::unique_ptr<Pipeline> PostStream::begin_output(const StoredModel& model, const DeviceOptions& device_options,
                                                   const Json& settings) {
  files_.output.check_not_model_file(model.directory);
  auto pipeline = std::make_unique<Pipeline>(model, device_options);
  if (!model.manifest) model.label_set.log_benign_label();
  const fs::path output_path = files_.output.get_path();
  if (output_path != "-" && (!fs::exists(output_path) || fs::is_regular_file(output_path))) {
    make_directories(fs::absolute(output_path).parent_path());
    pipeline->use_journal(
        journal_.emplace(make_sidecar_path(output_path, "journal"), model.compute_cache_key() + pipeline->precision()));
  }
  begin_output(model.label_set, settings, model.compute_fingerprint());
  return pipeline;
}

void PostStream::write(std::span<const Post> posts, std::span<const Explanation> records) {
  writer_->write(posts, records);
  written_count_ += records.size();
}

size_t PostStream::finish(std::string_view summary_suffix) {
  writer_->finish();
  if (journal_) journal_->discard();
  const std::string& name = reader_->table().name();
  if (read_count_ == 0) log_warning("{} has a header and no posts.", name);
  if (is_table() && get_extra_columns(*reader_).indices != extra_columns_.indices) {
    log_warning("{}: keys that the first record lacks are omitted from the results. Read from a file to keep them.",
                name);
  }
  if (files_.output.get_path() != "-") {
    log_info("Wrote {} posts to {} ({}, {} posts a second{}).", written_count_, files_.output.name,
             format_duration(stopwatch_.get_elapsed_seconds()),
             format_rate(static_cast<double>(written_count_) / stopwatch_.get_elapsed_seconds()), summary_suffix);
  }
  return written_count_;
}

}  // namespace xmutest
