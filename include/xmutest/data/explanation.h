#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "xmutest/data/llm_status.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/data/provenance.h"
#include "xmutest/data/rewrite_result.h"
#include "xmutest/io/table.h"
#include "xmutest/io/table_writer.h"
#include "xmutest/text/words.h"

namespace xmutest {

/// The `method` of an LLM's records. Unlike a classifier's, their rationales always hold harmful words.
inline constexpr const char* kLlmMethod = "llm";
inline constexpr const char* kHeadMethod = "head";
inline constexpr const char* kGuidedMethod = "guided";

/// Comprehensiveness (Eq. 12) and sufficiency (Eq. 13) of one post's rationale.
struct FaithfulnessScores {
  double comprehensiveness = 0;
  double sufficiency = 0;
};

/// The fields of a record that come from an LLM's reply.
struct LlmAnnotation {
  /// Empty if no LLM was queried.
  std::optional<LlmStatus> status;
  /// Why the status is not ok.
  std::string reason;
  std::string llm_name;
  /// The model that the server named in its response, if any.
  std::string reported_llm_name;
  std::vector<std::string> phrases;
  /// The subset of `phrases` that does not occur in the post.
  std::vector<std::string> unmatched_phrases;

  [[nodiscard]] bool has_failed() const { return status.value_or(LlmStatus::ok) != LlmStatus::ok; }
};

/// The result record: a post's prediction and, from `explain`, per-word scores and a rationale.
struct Explanation {
  std::string id;
  /// Absent only in another tool's file.
  std::optional<std::string> text;
  /// Empty for a blank post.
  std::string label;
  std::vector<std::pair<std::string, double>> probabilities;
  /// Empty for a plain prediction.
  std::string method;
  /// One importance score per word; higher is more important.
  std::vector<double> scores;
  Mask rationale;
  /// Eq. 9, from the `ngram` method.
  std::vector<double> distances;
  /// From the `guided` method, unless the post is predicted benign.
  std::optional<FaithfulnessScores> faithfulness;
  std::string precision;
  LlmAnnotation llm_annotation;
  /// From `merge`: the Jaccard index (Eq. 11), if both files explain the post, and the source of each word's mark.
  std::optional<double> agreement;
  std::vector<std::string> word_sources;
  RewriteResult rewrite_result;
  /// Null until the record has been written, and in the files of other tools and of version 0.4.
  std::shared_ptr<const Provenance> provenance;

  /// Whether an LLM failure left the post with no label and no rationale. A merged record uses the other file's.
  [[nodiscard]] bool is_missing_prediction() const { return llm_annotation.has_failed() && word_sources.empty(); }
  /// Whether the mark at `word_index`, if any, comes from an LLM, and so means harmful regardless of `label`.
  [[nodiscard]] bool is_word_marked_harmful(size_t word_index) const {
    const std::string& source = word_index < word_sources.size() ? word_sources[word_index] : method;
    return source == kLlmMethod || (source == "both" && llm_annotation.status);
  }
  /// Whether `method` includes `head` or `guided`, which score harm in every post. Under a benign label, their
  /// rationale holds the least benign words and is not evidence for that label.
  [[nodiscard]] bool targets_harmful_class() const {
    return std::ranges::any_of(split_at(method, "+&"),
                               [](std::string_view part) { return part == kHeadMethod || part == kGuidedMethod; });
  }
};

/// The groups of fields that a results file has, in addition to the post and its label.
struct ResultFields {
  bool has_probabilities = false;
  bool has_word_explanations = false;
  bool has_faithfulness = false;
  bool has_llm_annotation = false;
  bool has_agreement = false;
  bool has_rewrite = false;
};

/// Returns the binary decision for `record` from its probabilities. Uses its label instead if it has no probabilities
/// or the label is not their argmax. Returns nullopt if neither determines the decision.
std::optional<bool> is_harmful(const Explanation& record, const LabelSet& label_set);

/// Whether the rationale of `record` is evidence of harm. Most methods explain the predicted label; `head` and `guided`
/// explain the harmful classes.
std::optional<bool> explains_harmful_class(const Explanation& record, const LabelSet& label_set);

std::string to_json_line(const Explanation& record, ResultFields fields, std::string_view line_ending = "}\n");
/// The header of a results table for `class_names`, and the matching cells of one record.
std::vector<std::string> get_result_columns(std::span<const std::string> class_names, ResultFields fields);
std::vector<Cell> make_result_cells(const Explanation& record, std::span<const std::string> class_names,
                                    ResultFields fields);
/// Whether `ExplanationReader` treats a column called `name` as a result field.
bool is_result_column(std::string_view name);
/// Whether `name` is a result column or a column that `soften` writes.
bool is_rewrite_column(std::string_view name);

struct ExplanationFile {
  Origin origin;
  std::vector<Explanation> records;
  /// For each record, its first line and, if the file has extra columns, its cells.
  std::vector<Post> rows;
  std::vector<std::string> columns;
  /// Whether the file has a `rationale` or a `scores` column.
  bool has_word_explanations = false;

  [[nodiscard]] std::string format_location(size_t record_index) const {
    return origin.format_location(rows[record_index].line_number);
  }
};

/// A record, with its first line and, if the file has extra columns, the cells of its row.
struct ExplanationRow {
  Explanation record;
  Post row;
};

/// Streams result records from any supported table format, written by xmutest or by another tool.
class ExplanationReader {
 public:
  ExplanationReader(const fs::path& path, const std::string& encoding);
  ExplanationReader(const ExplanationReader&) = delete;
  ExplanationReader& operator=(const ExplanationReader&) = delete;
  ~ExplanationReader();

  std::optional<ExplanationRow> next();

  // For JSON input, these reflect only the records read so far.
  [[nodiscard]] const Table& table() const { return *table_; }
  /// The columns that are not result fields.
  [[nodiscard]] const PassthroughColumns& get_extra_columns() const;
  /// Whether there is a `rationale` or a `scores` column.
  [[nodiscard]] bool has_word_explanations() const;

 private:
  struct State;

  std::unique_ptr<Table> table_;
  std::unique_ptr<State> state_;
};

ExplanationFile read_explanations(const fs::path& path, const std::string& encoding);

}  // namespace xmutest
