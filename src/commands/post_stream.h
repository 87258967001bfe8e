#pragma once

#include <optional>

#include "xmutest/commands/file_options.h"
#include "xmutest/registry/pipeline.h"
#include "xmutest/util/progress.h"

namespace xmutest {

/// Streams posts from the input and records to the output, without loading the whole file.
class PostStream {
 public:
  /// Validates the output path and, if the input is a regular file, every row.
  PostStream(const PostFiles& files, ResultFields fields, const std::function<void(const Post&)>& check_post = {});

  /// The number of posts, or 0 if it is unknown.
  [[nodiscard]] size_t post_count() const { return post_count_; }
  std::optional<Post> next();

  /// `settings` are the options that affect the records and differ from their defaults.
  void begin_output(LabelSet label_set, const Json& settings = Json::object(),
                    const std::string& model_fingerprint = "");
  /// Also loads `model`. If the output is a file, the model's outputs are journaled next to it until `finish`.
  std::unique_ptr<Pipeline> begin_output(const StoredModel& model, const DeviceOptions& device_options,
                                         const Json& settings);
  void write(std::span<const Post> posts, std::span<const Explanation> records);
  /// Returns the number of posts written. `summary_suffix`, such as " in bf16", is appended to the final log message.
  size_t finish(std::string_view summary_suffix);

 private:
  void validate_input(const std::function<void(const Post&)>& check_post);
  std::optional<Post> read_shard_post();
  bool validate_annotations();
  [[nodiscard]] PassthroughColumns get_extra_columns(const PostReader& reader) const;
  [[nodiscard]] bool is_table() const { return format_ == ResultFormat::csv || format_ == ResultFormat::xlsx; }

  const PostFiles& files_;
  ResultFields fields_;
  ResultFormat format_;
  Shard shard_;
  size_t read_count_ = 0;
  size_t post_count_ = 0;
  size_t written_count_ = 0;
  PassthroughColumns extra_columns_;
  std::unique_ptr<PostReader> reader_;
  std::optional<Post> next_post_;
  /// The schema of the input's labels, which an HTML page shows next to the predictions. Absent if it shows none.
  std::optional<LabelSchema> label_schema_;
  std::optional<Journal> journal_;
  std::unique_ptr<ResultWriter> writer_;
  Stopwatch stopwatch_;
};

}  // namespace xmutest
