#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/data/label_names.h"

namespace xmutest {

/// The labels produced by an LLM and by `--label-threshold`, independent of a dataset's class names.
inline constexpr const char* kBenignLabel = "benign";
inline constexpr const char* kHarmfulLabel = "harmful";

inline constexpr size_t kMaxClassCount = 1000;

/// The harmful-or-benign decision, from the summed probability of the harmful classes.
constexpr bool is_harmful_probability(double harm_probability) {
  return harm_probability > 0.5;
}

/// Rounds to the eight decimals that result files keep, so that scoring a file and scoring in memory agree.
double round_for_output(double value);

/// Returns the label with more than half of `votes`, or an empty string.
std::string find_majority_label(std::span<const std::string> votes);

/// The classes of a model or a dataset. Every class that is not benign is harmful.
class LabelSet {
 public:
  LabelSet() = default;
  explicit LabelSet(std::vector<std::string> names);
  /// Builds the sorted classes from the count of each spelling. Each class is named by its most frequent spelling.
  static LabelSet from_label_counts(const std::map<std::string, size_t>& label_counts);
  /// Returns the two classes `benign_name` and "harmful".
  static LabelSet make_binary_label_set(const std::string& benign_name = kBenignLabel);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] size_t size() const { return names_.size(); }
  [[nodiscard]] std::optional<size_t> find(std::string_view label) const;
  /// Whether the names are only `LABEL_0`, `LABEL_1` and so on.
  [[nodiscard]] bool has_placeholder_names() const;
  /// Whether both have the same names, in any order.
  [[nodiscard]] bool has_same_names(const LabelSet& other) const;
  /// Throws if there are more than `kMaxClassCount`. `source_name` is the file that they come from.
  void check_size(std::string_view source_name) const;

  /// Makes those of `labels` that are classes the benign ones. If none is, changes nothing and returns false.
  bool set_benign_labels(std::span<const std::string> labels);
  /// As `set_benign_labels`, but throws if no label in `requested_labels` is a class. If `requested_labels` is empty
  /// and no benign class is set, selects the class with a benign name, if there is exactly one.
  void resolve_benign_labels(std::span<const std::string> requested_labels = {});
  /// The index of the first benign class.
  [[nodiscard]] std::optional<size_t> get_benign_index() const;
  /// As `benign`, but throws a UserError if there is no benign class.
  [[nodiscard]] size_t require_benign_index() const;
  [[nodiscard]] bool is_benign(size_t index) const;
  [[nodiscard]] bool is_benign_label(std::string_view label) const;
  [[nodiscard]] std::vector<std::string> get_benign_names() const;

  /// The sum of the harmful classes' `probabilities`, which are in the order of `names()`.
  [[nodiscard]] double get_harm_probability(std::span<const double> probabilities) const;
  [[nodiscard]] bool is_harmful(std::span<const double> probabilities) const {
    return is_harmful_probability(get_harm_probability(probabilities));
  }

  /// These classes with the benign ones merged into the first and, if `is_binary`, several harmful ones into "harmful".
  [[nodiscard]] LabelSet merge_classes(bool is_binary) const;
  /// Returns the index of the first benign class if `is_benign_class`, else that of the first harmful class.
  [[nodiscard]] size_t get_binary_class_index(bool is_benign_class) const;
  /// Logs which classes are benign and which are harmful.
  void log_benign_label() const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, size_t> index_by_key_;
  std::vector<size_t> benign_indices_;
};

}  // namespace xmutest
