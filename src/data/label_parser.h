#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/data/read_options.h"

namespace xmutest {

struct ParsedLabel {
  enum class Status : uint8_t { labeled, missing, ignored };

  Status status = Status::labeled;
  /// Empty unless the status is `labeled`.
  std::string label;
};

/// Converts the cells of one label column to labels: missing values, numbers with names, scores and lists.
class LabelParser {
 public:
  /// `class_names` are those of the file's metadata. A `requested_benign_labels` label is never taken for a missing
  /// value.
  LabelParser(LabelOptions options, std::vector<std::string> class_names,
              std::vector<std::string> requested_benign_labels);

  /// `origin` and `line` locate the cell in errors.
  ParsedLabel parse(const std::string& cell, const Origin& origin, size_t line);

 private:
  [[nodiscard]] ParsedLabel parse_uncached_cell(const std::string& cell) const;
  [[nodiscard]] std::vector<std::string> split_cell(const std::string& cell) const;
  [[nodiscard]] std::string apply_class_name(const std::string& value) const;
  [[nodiscard]] std::string select_label(const std::vector<std::string>& labels, const std::string& cell) const;
  [[nodiscard]] bool is_ignored(const std::string& label) const;

  LabelOptions options_;
  std::vector<std::string> class_names_;
  std::vector<std::string> requested_benign_labels_;
  std::unordered_map<std::string, ParsedLabel> cache_;
};

/// The label of the posts that do not have `label`.
inline std::string negate_label(const std::string& label) {
  return "not " + label;
}

}  // namespace xmutest
