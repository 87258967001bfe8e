#include "xmutest/llm/collected_replies.h"

#include <algorithm>
#include <array>

#include "lenient_json.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

constexpr std::array kIdColumnNames{"custom_id", "id"};
constexpr std::array kTextColumnNames{"text", "post"};
constexpr std::array kReplyColumnNames{"reply", "response", "answer", "output", "completion"};

std::string_view find_first_cell(const Table& table, const Row& row, std::span<const char* const> names) {
  for (const char* name : names) {
    if (const auto column = find_column(table, name)) return get_cell(row, column);
  }
  return {};
}

bool has_column(const Table& table, std::span<const char* const> names) {
  return std::ranges::any_of(names, [&](const char* name) { return find_column(table, name).has_value(); });
}

/// `cell` holds the model's output text, a whole chat completion, or the response in a line of Batch API output.
Reply parse_reply_cell(std::string_view cell) {
  if (trim(cell).empty()) return {.status = LlmStatus::failed, .text = "the file's reply is empty"};
  const Json json = trim(cell).starts_with('{') ? parse_json_or_null(cell) : Json();
  if (const Json& status = get_member(json, "status_code"); status.is_number_integer()) {
    return parse_completion(status, get_member(json, "body").dump());
  }
  if (json.contains("choices") || json.contains("error")) return parse_completion(200, cell);
  return {.text = std::string(cell)};
}

}  // namespace

CollectedReplies::CollectedReplies(const fs::path& path, const std::string& encoding) {
  const auto is_known_column = [](std::string_view name) {
    const auto matches_name = [&](const char* known_name) {
      return normalize_column_name(known_name) == normalize_column_name(name);
    };
    return std::ranges::any_of(kIdColumnNames, matches_name) || std::ranges::any_of(kTextColumnNames, matches_name) ||
           std::ranges::any_of(kReplyColumnNames, matches_name);
  };
  const auto table = open_table({.path = path, .encoding = encoding, .is_known_column = is_known_column});
  origin_ = table->origin();
  for (Row row; table->next(row);) {
    if (entries_.empty())
      is_keyed_by_id_ = has_column(*table, kIdColumnNames);  // JSON has no columns until its first record.
    const Entry entry{.line = row.line,
                      .text = canonicalize_text(find_first_cell(*table, row, kTextColumnNames)),
                      .reply = parse_reply_cell(find_first_cell(*table, row, kReplyColumnNames))};
    const std::string key =
        is_keyed_by_id_ ? strip_zero_decimals(trim(find_first_cell(*table, row, kIdColumnNames))) : entry.text;
    if (key.empty()) continue;
    // Duplicate texts may each have a row; the first is used.
    if (const auto [existing_entry, is_new] = entries_.try_emplace(key, entry); !is_new && is_keyed_by_id_) {
      throw_duplicate_id(origin_, existing_entry->second.line, row.line, key);
    }
  }
  if (!has_column(*table, kReplyColumnNames) ||
      !(has_column(*table, kIdColumnNames) || has_column(*table, kTextColumnNames))) {
    throw UserError("{} needs a 'reply' column, and an 'id' or a 'text' column to match it by. Its columns are {}.",
                    origin_.name, quote_values(table->columns()));
  }
}

Reply CollectedReplies::consume_reply(const Post& post) {
  const std::string text = canonicalize_text(post.text);
  const auto it = entries_.find(is_keyed_by_id_ ? strip_zero_decimals(post.id) : text);
  if (it == entries_.end()) return {.status = LlmStatus::failed, .text = "the file has no reply for this post"};
  Entry& entry = it->second;
  if (!entry.text.empty() && entry.text != text) {
    throw UserError("{}: id {} is the post {}, but among the posts it is {}. Give the posts that were sent to the LLM.",
                    origin_.format_location(entry.line), quote(post.id), quote(entry.text), quote(post.text));
  }
  if (std::exchange(entry.is_consumed, true) && is_keyed_by_id_) {
    throw UserError("two posts have the id {}. Replies are matched by id, so ids must be unique.", quote(post.id));
  }
  if (model_name_.empty()) model_name_ = entry.reply.model_name;
  if (!entry.reply.model_name.empty() && entry.reply.model_name != model_name_) {
    throw UserError(
        "{}: the reply is of the model {}, but earlier posts have replies of {}. Give each model its own file.",
        origin_.format_location(entry.line), quote(entry.reply.model_name), quote(model_name_));
  }
  return entry.reply;
}

void CollectedReplies::log_unmatched_replies() const {
  const auto unmatched_count =
      std::ranges::count_if(entries_, [](const auto& entry) { return !entry.second.is_consumed; });
  if (unmatched_count > 0)
    log_warning("{}: replies that match no post's {}: {}.", origin_.name, is_keyed_by_id_ ? "id" : "text",
                unmatched_count);
}

}  // namespace xmutest
