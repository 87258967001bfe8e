#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xmutest/data/post.h"
#include "xmutest/data/read_options.h"

namespace xmutest {

/// The result of parsing one rationale cell.
struct ParsedRationales {
  /// One mask per annotator in the cell; empty if their rationale is missing or invalid.
  std::vector<Mask> masks;
  std::vector<std::string> errors;
  std::vector<std::string> missing_phrases;
};

/// Reads one column of rationales.
class RationaleReader {
 public:
  RationaleReader(RationaleFormat format, std::string_view column_name);

  ParsedRationales read_cell(std::string_view cell, std::string_view post_text);

 private:
  void read_numbers(const std::vector<double>& numbers, std::string_view cell, std::string_view post_text,
                    ParsedRationales& result);

  /// `automatic` changes to `offsets` after the first cell that is unambiguously offsets.
  RationaleFormat format_;
  bool has_offsets_name_;
  /// Whether the column is the `marked_words` of a table of results.
  bool is_marked_words_column_;
};

/// Computes `post.rationale` and `post.soft_labels` from `post.annotations`, which is cleared unless it has several
/// masks.
void combine_annotations(Post& post_text, ReadOptions::CombineMode combine_mode);

}  // namespace xmutest
