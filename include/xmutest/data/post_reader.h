#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/data/post.h"
#include "xmutest/data/read_options.h"
#include "xmutest/io/table_writer.h"

namespace xmutest {

inline constexpr size_t kMaxPostBytes = 1'000'000;

/// A recoverable problem in one row.
enum class RowIssue : uint8_t { bad_rationale, missing_phrase, no_majority, no_label, ignored_label };

/// The input columns that are copied unchanged to an output.
struct PassthroughColumns {
  std::vector<std::string> names;
  std::vector<size_t> indices;

  void append_cells(const Post& post, std::vector<Cell>& cells) const;
};

/// Reads posts one at a time.
class PostReader {
 public:
  struct Config {
    /// If false, the label and rationale columns are ignored.
    bool read_annotations = false;
    bool keep_cells = false;
    /// The values of `--benign`.
    std::vector<std::string> requested_benign_labels;
    /// Called for each issue, with a message that includes the location. If null, issues are errors or warnings.
    std::function<void(RowIssue, const std::string&)> on_issue;
  };

  PostReader(const fs::path& path, ReadOptions options, Config config);
  PostReader(const PostReader&) = delete;
  PostReader& operator=(const PostReader&) = delete;
  ~PostReader();

  std::optional<Post> next();
  /// Reads all remaining posts. If the file has labels, unlabeled posts are excluded.
  Corpus read_all_posts();

  // In JSON, these are final only after the last post.
  [[nodiscard]] const Table& table() const { return *table_; }
  [[nodiscard]] bool has_labels() const;
  [[nodiscard]] bool has_rationales() const;
  /// Final after the last post.
  [[nodiscard]] const LabelSchema& label_schema() const;
  /// Such as "text from 'Tweet', label from 'Class'".
  [[nodiscard]] std::string describe_columns() const;
  /// Returns the columns that no `Post` field preserves in full. A name for which `is_reserved` is true gets the prefix
  /// `input_`.
  [[nodiscard]] PassthroughColumns get_extra_columns(const std::function<bool(std::string_view)>& is_reserved) const;

 private:
  struct State;
  void report_issue(RowIssue issue, const Post& post, const std::string& description);
  void finish();
  void finish_labels();
  void report_missing_label(const Post& post);
  /// Returns false if the post is excluded.
  bool read_label(Post& post);
  void read_rationales(Post& post);
  void add_post_to_schema(const Post& post);

  ReadOptions options_;
  Config config_;
  std::unique_ptr<Table> table_;
  std::unique_ptr<State> state_;
};

Corpus read_corpus(const fs::path& path, const ReadOptions& options,
                   const std::vector<std::string>& requested_benign_labels = {});

}  // namespace xmutest
