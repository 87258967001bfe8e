#pragma once

#include <cstdint>
#include <span>

#include "xmutest/data/explanation.h"
#include "xmutest/data/labels.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/report/html_report.h"
#include "xmutest/util/files.h"

namespace xmutest {

enum class ResultFormat : uint8_t { automatic, jsonl, csv, xlsx, html, terminal };

/// Resolves `automatic` from the extension of `path` or, for standard output (`-`), from whether that is a terminal.
ResultFormat resolve_format(ResultFormat requested_format, const fs::path& path);

/// Whether standard output is a terminal and color is enabled.
bool should_use_color();

/// Formats `record` for a terminal, with its rationale in color if `use_color`, else in brackets. Evidence for a benign
/// prediction has a different style from harmful words. An LLM's words always have the harmful style.
std::string format_highlighted_post(const Explanation& record, const LabelSet& label_set, bool use_color);
/// Returns a one-line legend for `format_highlighted_post`, for records with the method of `sample_record`.
std::string format_legend(const Explanation& sample_record, const LabelSet& label_set, bool use_color);

inline constexpr const char* kShardField = "shard";

/// Streams records to the output. A file is created atomically by `finish`.
class ResultWriter {
 public:
  /// CSV and XLSX outputs include `extra_columns`.
  ResultWriter(const fs::path& path, ResultFormat format, LabelSet label_set, ResultFields fields,
               PassthroughColumns extra_columns = {});

  /// For the records that carry no provenance of their own. `settings` is a JSON object.
  void set_provenance(std::string model_fingerprint, std::string settings);
  /// Adds `kShardField` to each line of JSON.
  void mark_as_shard(const std::string& shard_tag);
  /// `posts` and `records` must have the same size.
  void write(std::span<const Post> posts, std::span<const Explanation> records);
  void finish();

 private:
  [[nodiscard]] std::string format_json_line(const Explanation& record) const;
  [[nodiscard]] std::vector<Cell> format_row(const Post& post, const Explanation& record) const;

  /// Exactly one of these three is non-null.
  std::unique_ptr<HtmlReportWriter> html_writer_;
  std::unique_ptr<TableWriter> table_writer_;
  std::unique_ptr<OutputFile> file_;
  PassthroughColumns extra_columns_;
  ResultFormat format_;
  ResultFields fields_;
  LabelSet label_set_;
  /// A JSON list.
  std::string benign_labels_json_;
  Provenance provenance_;
  bool use_color_;
  bool is_legend_pending_ = false;
  std::string title_;
  std::string line_ending_ = "}\n";
};

}  // namespace xmutest
