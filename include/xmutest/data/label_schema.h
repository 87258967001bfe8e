#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/data/labels.h"

namespace xmutest {

/// In results and split files, the column that lists the benign labels.
inline constexpr const char* kBenignLabelsColumn = "benign_labels";

/// The labels of one file, and which of them are benign. That is inferred from `Evidence`, never from a numeric value.
class LabelSchema {
 public:
  enum class Evidence : uint8_t {
    none,
    /// `--benign` or `--detect`.
    option,
    /// `kBenignLabelsColumn`.
    declaration,
    label_name,
    column_name,
    rationales,
    /// `no` or `false` in a column whose name has no polarity. Any other evidence takes precedence.
    negative_value,
  };
  /// Metadata about the label column.
  struct Source {
    std::string file_name;
    std::string column_name;
    /// Whether the column has a generic name, such as `label` or `class`.
    bool is_generic_column = true;
    std::vector<std::string> requested_benign_labels;
    std::vector<std::string> declared_benign_labels;
    /// Whether `declared_benign_labels` comes from `--detect`, and so takes precedence over all other evidence.
    bool is_one_vs_rest = false;
    /// From the file's metadata: the labels that replaced the cells 0, 1 and so on.
    std::vector<std::string> class_names;
  };

  void add_post(const std::string& label, std::string_view text, bool has_rationale);
  void add_unlabeled_post(const std::string& cell) { ++unlabeled_counts_[normalize_label(cell)]; }
  /// Infers the benign class. Call it after the last `add_post`.
  void finish(Source source);

  /// Whether `finish` may treat `label` as a missing value, as it does `-1` and `None` in a column of 0 and 1.
  static bool is_possible_placeholder(std::string_view label);
  /// After `finish`: whether posts with the label `cell` were excluded as unlabeled.
  [[nodiscard]] bool is_unlabeled(std::string_view cell) const {
    return unlabeled_counts_.contains(normalize_label(cell));
  }

  /// The labels that occur. They have no benign class if it is unknown or does not occur.
  [[nodiscard]] const LabelSet& label_set() const { return label_set_; }
  [[nodiscard]] size_t get_post_count(size_t class_index) const { return statistics_[class_index].post_count; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] Evidence evidence() const { return evidence_; }
  /// Whether it is known that no post is benign.
  [[nodiscard]] bool has_only_harmful_labels() const { return has_only_harmful_labels_; }
  /// The cell that the file's metadata replaced with `label`, or else `label`.
  [[nodiscard]] std::string get_stored_label(const std::string& label) const;

  /// Such as "'normal' is benign by the labels' names".
  [[nodiscard]] std::string describe_evidence() const;
  /// Formats one line per label, with two example posts.
  [[nodiscard]] std::string format_examples() const;
  /// Throws if two kinds of evidence disagree.
  void check_evidence_consistency() const;
  /// Throws, with examples of each label, unless every label is known to be benign or harmful.
  void check_benign_labels_resolved() const;

 private:
  struct Statistics {
    size_t post_count = 0;
    size_t rationale_post_count = 0;
    /// The first posts, quoted.
    std::vector<std::string> examples;
  };
  struct Candidate {
    Evidence evidence;
    /// Empty if the evidence is that no label is benign.
    std::vector<std::string> labels;
  };

  void remove_placeholders();
  void infer_benign_labels();
  [[nodiscard]] std::vector<Candidate> collect_candidates() const;
  [[nodiscard]] std::vector<std::string> find_labels_without_rationales() const;
  [[nodiscard]] std::string describe_candidate(const Candidate& candidate) const;

  /// By spelling, until `finish`.
  std::unordered_map<std::string, Statistics> spelling_statistics_;
  std::map<std::string, size_t> unlabeled_counts_;
  Source source_;
  LabelSet label_set_;
  /// One for each class.
  std::vector<Statistics> statistics_;
  Evidence evidence_ = Evidence::none;
  bool has_only_harmful_labels_ = false;
  /// Empty unless two kinds of evidence disagree.
  std::string conflict_description_;
};

}  // namespace xmutest
