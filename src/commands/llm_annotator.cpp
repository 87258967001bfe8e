#include "llm_annotator.h"

#include <nlohmann/json.hpp>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"

namespace xmutest {

LlmAnnotator::LlmAnnotator(const ChatOptions& chat, const std::string& replies_path, const std::string& encoding)
    : llm_name_(chat.model_name) {
  if (replies_path.empty()) {
    client_.emplace(chat);
  } else {
    collected_replies_.emplace(replies_path, encoding);
  }
}

void LlmAnnotator::submit_post(const Post& post) {
  if (trim(post.text).empty()) return;
  if (client_) client_->prefetch_reply(post);
  if (collected_replies_) pending_replies_.push_back(collected_replies_->consume_reply(post));
}

Explanation LlmAnnotator::get_result(const Post& post) {
  const bool is_blank = trim(post.text).empty();
  Explanation record = parse_reply(post, is_blank  ? Reply()
                                         : client_ ? client_->get_reply(post)
                                                   : pending_replies_.front());
  LlmAnnotation& annotation = record.llm_annotation;
  annotation.llm_name = llm_name_;
  if (is_blank) return record;
  if (collected_replies_) pending_replies_.pop_front();
  const LlmStatus status = annotation.status.value_or(LlmStatus::ok);
  coverage_.add(status);
  phrase_count_ += annotation.phrases.size();
  unmatched_count_ += annotation.unmatched_phrases.size();
  if (annotation.has_failed() && coverage_.get_count(status) == 1) {
    log_warning("id {} is the first post with the status '{}': {}.", quote(post.id), get_status_name(status),
                quote(annotation.reason));
  }
  return record;
}

bool LlmAnnotator::log_summary() const {
  if (client_) client_->log_usage();
  if (collected_replies_) collected_replies_->log_unmatched_replies();
  log_info("Coverage: the LLM answered for {} posts. Phrases not found in their posts: {} of {}.",
           coverage_.describe_counts(), unmatched_count_, phrase_count_);
  if (!client_) return true;
  const std::string failure_message = client_->describe_failure();
  if (!failure_message.empty()) log_line(LogLevel::error, failure_message);
  if (const size_t failed_count = coverage_.get_count(LlmStatus::failed); failed_count > 0)
    log_info("The same command retries only the {} that failed.", failed_count);
  return failure_message.empty();
}

Json get_request_settings(const ChatOptions& chat) {
  const auto shorten_hash = [](std::string_view content) { return compute_sha256(content).substr(0, 16); };
  Json settings = Json::object();
  if (!chat.prompt_path.empty())
    settings["prompt"] =
        fs::is_regular_file(chat.prompt_path) ? shorten_hash(read_file(chat.prompt_path)) : chat.prompt_path;
  if (chat.seed) settings["seed"] = *chat.seed;
  if (chat.no_schema) settings["no-schema"] = true;
  if (!chat.request_fields.empty()) settings["request-field"] = shorten_hash(Json(chat.request_fields).dump());
  return settings;
}

}  // namespace xmutest
