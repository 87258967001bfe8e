#include "xmutest/evaluation/record_matcher.h"

#include "xmutest/explain/explainers.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

bool has_different_text(const Explanation& record, const std::string& text) {
  return record.text && *record.text != text && canonicalize_text(*record.text) != canonicalize_text(text);
}

}  // namespace

std::optional<ExplanationRow> RecordMatcher::read_next() {
  std::optional<ExplanationRow> entry = is_exhausted_ ? std::nullopt : source_();
  is_exhausted_ = !entry;
  if (!entry) return std::nullopt;
  const auto [existing_entry, is_new] =
      line_by_id_.try_emplace(strip_zero_decimals(entry->record.id), entry->row.line_number);
  if (!is_new) throw_duplicate_id(origin_, existing_entry->second, entry->row.line_number, existing_entry->first);
  return entry;
}

void RecordMatcher::store_pending(ExplanationRow entry) {
  std::string key = strip_zero_decimals(entry.record.id);
  if (entry.record.text) pending_ids_by_text_hash_.emplace(hash_post(*entry.record.text), key);
  pending_by_id_.emplace(std::move(key), std::move(entry));
}

std::optional<ExplanationRow> RecordMatcher::take_by_text(const std::string& text) {
  const std::string hash = hash_post(text);
  while (true) {
    if (const auto id_node = pending_ids_by_text_hash_.extract(hash)) {
      if (auto node = pending_by_id_.extract(id_node.mapped())) return std::move(node.mapped());
    } else if (auto entry = read_next()) {
      store_pending(*std::move(entry));
    } else {
      return std::nullopt;
    }
  }
}

std::optional<ExplanationRow> RecordMatcher::take_record(const std::string& id,
                                                         const std::optional<std::string>& text) {
  const std::string key = strip_zero_decimals(id);
  while (!line_by_id_.contains(key)) {
    std::optional<ExplanationRow> entry = read_next();
    if (!entry) break;
    if (strip_zero_decimals(entry->record.id) == key && !(text && has_different_text(entry->record, *text)))
      return entry;
    store_pending(*std::move(entry));
  }
  const auto pending_it = pending_by_id_.find(key);
  const bool is_number = key.find_first_not_of("0123456789") == std::string::npos;
  if (text && is_number &&
      (pending_it == pending_by_id_.end() || has_different_text(pending_it->second.record, *text))) {
    if (auto entry = take_by_text(*text)) {
      entry->record.id = id;
      return entry;
    }
  }
  auto node = pending_by_id_.extract(key);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

size_t RecordMatcher::finish() {
  size_t unmatched_count = pending_by_id_.size();
  while (read_next()) ++unmatched_count;
  return unmatched_count;
}

void align_record_to_post(ExplanationRow& entry, const Origin& record_origin, const Post& post,
                          const Origin& post_origin, bool requires_words) {
  Explanation& record = entry.record;
  if (has_different_text(record, post.text)) {
    throw UserError("{}: id {} is the post {}, but in {} it is {}. Both files must contain the same posts.",
                    record_origin.format_location(entry.row.line_number), quote(post.id),
                    quote(record.text.value_or("")), post_origin.format_location(post.line_number), quote(post.text));
  }
  if (record.is_missing_prediction()) return;
  const size_t word_count = count_words(post.text);
  const auto check_size = [&](const char* field, size_t size) {
    if (size == word_count) return;
    throw UserError(
        "{}: '{}' of id {} has {} values, but the post ({}) has {} words. Give one value for each space-separated "
        "word.",
        record_origin.format_location(entry.row.line_number), field, quote(post.id), size,
        post_origin.format_location(post.line_number), word_count);
  };
  if (!record.scores.empty()) check_size("scores", record.scores.size());
  if (!record.rationale.empty() || (requires_words && record.scores.empty()))
    check_size("rationale", record.rationale.size());
  if (record.rationale.empty()) record.rationale = select_top_k(record.scores);
}

void throw_missing_records(const Origin& record_origin, const Origin& post_origin,
                           std::span<const std::string> missing_ids, size_t post_count) {
  throw UserError(
      "{} is missing {} of the {} posts in {}: ids {}. Explain the whole file, so that every post has a record.",
      record_origin.name, missing_ids.size(), post_count, post_origin.name, quote_values(missing_ids));
}

}  // namespace xmutest
