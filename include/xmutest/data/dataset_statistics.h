#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "xmutest/data/post.h"
#include "xmutest/metrics/agreement.h"
#include "xmutest/metrics/averages.h"

namespace xmutest {

/// The number of occurrences of one issue, with messages for the first `kMaxMessageCount`.
struct IssueList {
  static constexpr size_t kMaxMessageCount = 1000;

  size_t count = 0;
  std::vector<std::string> messages;

  template <class MessageFormatter>
  void add(const MessageFormatter& format_message) {
    if (++count <= kMaxMessageCount) messages.push_back(format_message());
  }
};

/// Accumulates statistics over a file's posts without storing their text.
class DatasetStatistics {
 public:
  struct Duplicates {
    /// Posts with the text of an earlier post, and the subset whose label differs from that post's.
    IssueList duplicate_texts, label_conflicts;
    IssueList duplicate_ids;
  };

  explicit DatasetStatistics(Origin origin, bool tracks_overlap = false)
      : origin_(std::move(origin)), tracks_overlap_(tracks_overlap) {}

  void add(const Post& post);
  /// Sorts the hashes and returns the duplicates. Call it after the last `add`.
  Duplicates finish();

  [[nodiscard]] const Origin& origin() const { return origin_; }
  /// Returns the posts that have a near-duplicate in `other`. Requires `tracks_overlap` and `finish` on both.
  [[nodiscard]] IssueList find_overlap(const DatasetStatistics& other) const;

  size_t post_count = 0;
  IssueList blank_post_issues;
  /// Maps a word count to the number of posts of that length.
  std::map<size_t, size_t> word_count_histogram;
  RunningMean character_count_mean;
  /// These cover only the posts with a non-empty rationale.
  size_t rationale_post_count = 0;
  RunningMean rationale_length_mean;
  AnnotatorAgreement word_agreement, label_agreement;

 private:
  struct HashedPost {
    uint64_t hash;
    size_t line;
    int label_id;
    auto operator<=>(const HashedPost&) const = default;
  };

  /// Returns an id that is equal for all spellings of `label`.
  int get_label_id(const std::string& label);

  Origin origin_;
  bool tracks_overlap_;
  std::vector<HashedPost> text_hashes_, id_hashes_, duplicate_key_hashes_;
  std::unordered_map<std::string, int> label_id_by_spelling_;
  std::map<std::string, int> label_id_by_key_;
};

}  // namespace xmutest
