#include "xmutest/evaluation/record_alignment.h"

#include <algorithm>
#include <ranges>

#include "xmutest/evaluation/record_matcher.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

void drop_blank_posts(Corpus& corpus) {
  const size_t blank_count = std::erase_if(corpus.posts, [](const Post& post) { return trim(post.text).empty(); });
  if (corpus.posts.empty()) throw UserError("{}: every post is blank. Is the text in another column?", corpus.name());
  if (blank_count > 0) log_info("{}: blank posts left out: {}.", corpus.name(), blank_count);
}

ExplanationFile read_word_explanations(const std::string& path, const std::string& encoding) {
  ExplanationFile file = read_explanations(path, encoding);
  if (file.has_word_explanations) return file;
  throw UserError("{} has no 'rationale' or 'scores'. Give the results of explain, consult or merge.",
                  file.origin.name);
}

std::vector<Explanation> match_explanations(const Corpus& gold, ExplanationFile file, bool allow_missing) {
  RecordMatcher matcher(file.origin, [&, index = size_t{0}]() mutable -> std::optional<ExplanationRow> {
    if (index == file.records.size()) return std::nullopt;
    ExplanationRow entry{.record = std::move(file.records[index]),
                         .row = {.line_number = file.rows[index].line_number}};
    ++index;
    return entry;
  });
  std::unordered_map<std::string, size_t> gold_lines;
  std::vector<std::string> missing_ids;
  std::vector<Explanation> records;
  records.reserve(gold.posts.size());
  for (const Post& post : gold.posts) {
    if (const auto [existing_entry, is_new] = gold_lines.try_emplace(strip_zero_decimals(post.id), post.line_number);
        !is_new) {
      throw_duplicate_id(gold.origin, existing_entry->second, post.line_number, post.id);
    }
    if (auto entry = matcher.take_record(post.id, post.text)) {
      align_record_to_post(*entry, file.origin, post, gold.origin, file.has_word_explanations);
      records.push_back(std::move(entry->record));
    } else {
      missing_ids.push_back(post.id);
      records.emplace_back();
    }
  }
  matcher.finish();
  if (!missing_ids.empty() && !allow_missing)
    throw_missing_records(file.origin, gold.origin, missing_ids, gold.posts.size());
  return records;
}

}  // namespace xmutest
