#include "xmutest/data/dataset_statistics.h"

#include <algorithm>

#include "xmutest/data/labels.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

/// Pairs of line numbers: a duplicate post, and its first occurrence.
using DuplicatePairs = std::vector<std::pair<size_t, size_t>>;

IssueList describe_duplicates(DuplicatePairs duplicate_pairs, const Origin& origin, const std::string& relation) {
  std::ranges::sort(duplicate_pairs);
  IssueList issues;
  for (const auto& [duplicate_line, original_line] : duplicate_pairs) {
    issues.add(
        [&] { return fmt::format("{} {} {}", origin.format_location(duplicate_line), relation, original_line); });
  }
  return issues;
}

}  // namespace

int DatasetStatistics::get_label_id(const std::string& label) {
  const auto [entry, is_new] = label_id_by_spelling_.try_emplace(label);
  if (is_new)
    entry->second =
        label_id_by_key_.try_emplace(normalize_label(label), static_cast<int>(label_id_by_key_.size())).first->second;
  return entry->second;
}

void DatasetStatistics::add(const Post& post) {
  ++post_count;
  id_hashes_.push_back({.hash = compute_hash64(post.id), .line = post.line_number, .label_id = 0});
  const std::string text = canonicalize_text(post.text);
  if (text.empty()) return blank_post_issues.add([&] { return origin_.format_location(post.line_number); });
  text_hashes_.push_back(
      {.hash = compute_hash64(text), .line = post.line_number, .label_id = get_label_id(post.label)});
  if (tracks_overlap_)
    duplicate_key_hashes_.push_back(
        {.hash = compute_hash64(get_duplicate_key(text)), .line = post.line_number, .label_id = 0});
  ++word_count_histogram[static_cast<size_t>(std::ranges::count(text, ' ')) + 1];
  character_count_mean.add(static_cast<double>(count_code_points(post.text)));
  if (const size_t rationale_length = count_nonzero(post.rationale); rationale_length > 0) {
    ++rationale_post_count;
    rationale_length_mean.add(static_cast<double>(rationale_length));
  }

  std::vector<int> ratings;
  for (size_t word_index = 0; word_index < post.rationale.size() && !post.annotator_masks.empty();
       ++word_index, ratings.clear()) {
    for (const Mask& mask : post.annotator_masks)
      ratings.push_back(mask.empty() ? AnnotatorAgreement::kMissingRating : mask[word_index]);
    word_agreement.add_item(ratings);
  }
  for (const std::string& vote : post.label_votes) ratings.push_back(get_label_id(vote));
  label_agreement.add_item(ratings);
}

DatasetStatistics::Duplicates DatasetStatistics::finish() {
  const auto find_duplicates = [](std::vector<HashedPost>& entries, DuplicatePairs& label_conflicts) {
    std::ranges::sort(entries);
    DuplicatePairs duplicate_pairs;
    for (size_t first_index = 0, i = 1; i < entries.size(); ++i) {
      if (entries[i].hash != entries[first_index].hash) {
        first_index = i;
        continue;
      }
      duplicate_pairs.emplace_back(entries[i].line, entries[first_index].line);
      if (entries[i].label_id != entries[first_index].label_id) label_conflicts.push_back(duplicate_pairs.back());
    }
    return duplicate_pairs;
  };
  std::ranges::sort(duplicate_key_hashes_);
  DuplicatePairs label_conflicts;
  Duplicates duplicates{.duplicate_texts = describe_duplicates(find_duplicates(text_hashes_, label_conflicts), origin_,
                                                               "repeats " + origin_.position_unit),
                        .duplicate_ids = describe_duplicates(find_duplicates(id_hashes_, label_conflicts), origin_,
                                                             "has the id of " + origin_.position_unit)};
  duplicates.label_conflicts = describe_duplicates(std::move(label_conflicts), origin_,
                                                   "has the text, but not the label, of " + origin_.position_unit);
  return duplicates;
}

IssueList DatasetStatistics::find_overlap(const DatasetStatistics& other) const {
  DuplicatePairs duplicate_pairs;
  for (const HashedPost& entry : duplicate_key_hashes_) {
    const auto match = std::ranges::lower_bound(other.duplicate_key_hashes_, entry.hash, {}, &HashedPost::hash);
    if (match != other.duplicate_key_hashes_.end() && match->hash == entry.hash)
      duplicate_pairs.emplace_back(entry.line, match->line);
  }
  return describe_duplicates(std::move(duplicate_pairs), origin_,
                             fmt::format("is in {}, {}", other.origin_.name, other.origin_.position_unit));
}

}  // namespace xmutest
