#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "xmutest/data/explanation.h"

namespace xmutest {

/// Finds each post's record in a stream of results. It buffers only the records that it skips, so files in the same
/// order need almost no memory.
class RecordMatcher {
 public:
  using Source = std::function<std::optional<ExplanationRow>()>;

  RecordMatcher(Origin origin, Source source) : origin_(std::move(origin)), source_(std::move(source)) {}

  /// Removes and returns the record with this id. If the id is a number, and no record has both it and `text`, a record
  /// with that text is taken instead: a file without ids numbers its posts by position, which can differ between files.
  std::optional<ExplanationRow> take_record(const std::string& id, const std::optional<std::string>& text);
  /// Reads the rest of the stream, and returns the number of records that were not taken.
  size_t finish();

 private:
  /// Throws if an id is repeated.
  std::optional<ExplanationRow> read_next();
  void store_pending(ExplanationRow entry);
  std::optional<ExplanationRow> take_by_text(const std::string& text);

  Origin origin_;
  Source source_;
  bool is_exhausted_ = false;
  /// These are keyed by the id `strip_zero_decimals`.
  std::unordered_map<std::string, size_t> line_by_id_;
  std::unordered_map<std::string, ExplanationRow> pending_by_id_;
  std::unordered_multimap<std::string, std::string> pending_ids_by_text_hash_;
};

/// Throws if `entry.record` has another text than `post`, or lacks a value for each word. A record with only scores
/// gets its top-k words (Eq. 4) as its rationale. If `requires_words`, it must have scores or a rationale.
void align_record_to_post(ExplanationRow& entry, const Origin& record_origin, const Post& post,
                          const Origin& post_origin, bool requires_words);

[[noreturn]] void throw_missing_records(const Origin& record_origin, const Origin& post_origin,
                                        std::span<const std::string> missing_ids, size_t post_count);

}  // namespace xmutest
