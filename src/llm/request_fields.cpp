#include "request_fields.h"

#include <map>

#include "lenient_json.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/log.h"
#include "xmutest/util/resources.h"

namespace xmutest {
namespace {

/// Parses NAME=VALUE assignments. A value that is not JSON is a string.
std::map<std::string, Json> parse_assignments(std::span<const std::string> assignments) {
  static const std::map<std::string, const char*> kReservedFields{{"model", "Use --llm"},
                                                                  {"messages", "Use --prompt"},
                                                                  {"max_tokens", "Use --max-tokens"},
                                                                  {"max_completion_tokens", "Use --max-tokens"},
                                                                  {"stream", "Streamed replies are not supported"}};
  std::map<std::string, Json> fields;
  for (const std::string& assignment : assignments) {
    const size_t separator_offset = assignment.find('=');
    if (separator_offset == 0 || separator_offset == std::string::npos || !is_utf8(assignment)) {
      throw UserError("--request-field {} must have the form NAME=VALUE, as in reasoning_effort=low.",
                      quote(assignment));
    }
    const std::string name = assignment.substr(0, separator_offset);
    const std::string value = assignment.substr(separator_offset + 1);
    if (const auto reserved_field = kReservedFields.find(name); reserved_field != kReservedFields.end())
      throw UserError("--request-field cannot set {}. {}.", quote(name), reserved_field->second);
    const bool is_json = value.starts_with('{') || value.starts_with('[') || Json::accept(value);
    fields[name] = is_json ? parse_json(value, "--request-field " + name) : Json(value);
  }
  return fields;
}

}  // namespace

void RequestFields::Fallback::apply_to(Json& request) const {
  if (!request.contains(field_name)) return;
  Json value = request[field_name];
  request.erase(field_name);
  if (!new_name.empty()) request[new_name] = std::move(value);
}

RequestFields::RequestFields(const ChatOptions& options) : fields_({{"model", options.model_name}}) {
  const Json config = Json::parse(get_embedded_resources().at("configs/llm/request.json"));
  fields_.update(config.at("fields"));
  if (options.no_schema) fields_.erase("response_format");
  if (options.seed) fields_["seed"] = *options.seed;
  const std::map<std::string, Json> user_fields = parse_assignments(options.request_fields);
  for (const auto& [name, value] : user_fields) {
    fields_[name] = value;
    if (value.is_null()) fields_.erase(name);
  }
  fingerprint_ = fields_.dump();
  fields_["max_tokens"] = options.max_tokens;

  for (const Json& entry : config.at("fallbacks")) {
    if (user_fields.contains(entry.at("field"))) continue;
    const Json post_count = entry.value("keep_after", Json(1));
    fallbacks_.push_back(
        {.field_name = entry.at("field"),
         .error_pattern = entry.at("cue"),
         .new_name = get_string(entry, "rename"),
         .remaining_post_count = post_count.is_null() ? std::nullopt : std::optional(post_count.get<int>())});
  }
}

Json RequestFields::get_fields() const {
  const std::scoped_lock lock(mutex_);
  return fields_;
}

std::optional<size_t> RequestFields::apply_fallback(Json& request, const std::string& error_message) const {
  for (size_t index = 0; index < fallbacks_.size(); ++index) {
    const Fallback& fallback = fallbacks_[index];
    if (!request.contains(fallback.field_name) || !error_message.contains(fallback.error_pattern)) continue;
    fallback.apply_to(request);
    return index;
  }
  return std::nullopt;
}

void RequestFields::record_success(const Json& request, std::span<const size_t> fallback_indices) {
  const std::scoped_lock lock(mutex_);
  for (const auto& item : request.items()) accepted_fields_.insert(item.key());
  for (const size_t index : fallback_indices) {
    Fallback& fallback = fallbacks_[index];
    std::optional<int>& remaining_count = fallback.remaining_post_count;
    const bool applies_to_all_posts =
        !accepted_fields_.contains(fallback.field_name) && remaining_count && --*remaining_count <= 0;
    if (applies_to_all_posts) fallback.apply_to(fields_);
    log_info_once("The server does not take '{}'{}, so it is {}.", fallback.field_name,
                  applies_to_all_posts ? "" : " for some posts",
                  fallback.new_name.empty() ? "left out" : fmt::format("renamed to '{}'", fallback.new_name));
  }
}

}  // namespace xmutest
