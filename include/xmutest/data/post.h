#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xmutest/data/label_schema.h"
#include "xmutest/io/table.h"
#include "xmutest/text/words.h"

namespace xmutest {

struct Post {
  /// The value of the id column, else the post's 1-based position.
  std::string id;
  std::string text;
  /// The label cell, trimmed. Empty if there is none.
  std::string label;
  /// One value per word, or empty if the post has no rationale.
  Mask rationale;
  /// The line on which the post starts in its file.
  size_t line_number = 0;

  /// With several annotators: the mask of each (empty if they gave none) and the label of each.
  std::vector<Mask> annotator_masks;
  std::vector<std::string> label_votes;
  /// Only with `--combine mean`: the fraction of annotators who marked each word.
  std::vector<float> soft_labels;
  /// The whole row, if `PostReader::Config::keep_cells` is set.
  std::vector<std::string> cells;
};

/// Returns the words of `text` in NFC, joined by single spaces. Exact duplicates have equal results.
std::string canonicalize_text(std::string_view text);
/// Returns the first 16 hexadecimal digits of the SHA-256 of the canonical text.
std::string hash_post(std::string_view text);

/// Returns `text` without URLs, mentions, punctuation and case. Near-duplicates have equal keys.
std::string get_duplicate_key(std::string_view text);

/// Throws a UserError for `id` occurring on both `first_line` and `second_line` of a file that is matched by id.
[[noreturn]] void throw_duplicate_id(const Origin& origin, size_t first_line, size_t second_line,
                                     const std::string& id);

/// A whole file of annotated posts.
struct Corpus {
  Origin origin;
  std::vector<Post> posts;
  bool has_labels = false;
  LabelSchema label_schema;
  std::vector<std::string> columns;

  [[nodiscard]] const std::string& name() const { return origin.name; }
  [[nodiscard]] std::string format_location(const Post& post) const { return origin.format_location(post.line_number); }
};

}  // namespace xmutest
