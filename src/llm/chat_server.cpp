#include "chat_server.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "lenient_json.h"
#include "xmutest/llm/reply.h"
#include "xmutest/net/retry.h"
#include "xmutest/text/text_stream.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/resources.h"

namespace xmutest {
namespace {

constexpr std::string_view kCompletionsPath = "/chat/completions";
/// A shorter key, such as "none", could be an ordinary word of a reply.
constexpr size_t kMinSecretLength = 8;

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t offset = 0; (offset = text.find(from, offset)) != std::string::npos; offset += to.size())
    text.replace(offset, from.size(), to);
}

/// The values of a query's parameters, both percent-encoded and decoded. A short value is matched with its name.
std::vector<std::string> find_query_secrets(const std::string& query) {
  std::vector<std::string> secrets;
  for (const std::string_view parameter : split_at(query, "&")) {
    if (parameter.empty() || parameter.starts_with("api-version=")) continue;
    const std::string_view value = parameter.substr(parameter.find('=') + 1);
    const std::string secret(value.size() < kMinSecretLength ? parameter : value);
    if (secret.size() >= kMinSecretLength || secret.contains('='))
      secrets.append_range(std::array{secret, decode_percent_escapes(secret)});
  }
  std::erase(secrets, "");
  return secrets;
}

/// Servers tokenize strings such as <|im_end|>, </s> and [INST] as the chat template's control tokens wherever they
/// occur. Each model has its own, so every bracket that could open one becomes a JSON escape.
std::string escape_control_tokens(std::string_view json) {
  constexpr std::array<std::string_view, 5> kControlTokenPrefixes{"<", "[", "]~", "\u25C1", "\u3008"};
  std::string escaped_json;
  while (!json.empty()) {
    const auto* const prefix =
        std::ranges::find_if(kControlTokenPrefixes, [&](std::string_view text) { return json.starts_with(text); });
    // The JSON ends in a quote and a brace, so a character follows every opening.
    const auto next_byte =
        static_cast<unsigned char>(prefix == kControlTokenPrefixes.end() ? ' ' : json[prefix->size()]);
    if (next_byte == ' ' || std::isdigit(next_byte) != 0) {
      escaped_json += json.front();
      json.remove_prefix(1);
      continue;
    }
    for (const char32_t code_point : decode_utf8(*prefix))
      escaped_json += fmt::format("\\u{:04x}", static_cast<uint32_t>(code_point));
    json.remove_prefix(prefix->size());
  }
  return escaped_json;
}

bool is_filtered(const HttpResponse& response) {
  return parse_completion(response.status, response.body).status == LlmStatus::filtered;
}

/// No message repeats `variable_name`, in case the key itself was typed there.
std::string read_api_key(const std::string& variable_name) {
  std::string api_key(trim(get_env(variable_name.c_str())));
  if (api_key.empty() && variable_name != ChatOptions::kDefaultKeyVariable) {
    throw UserError(
        "--key-variable names no variable that is set. Give the variable's name, as in OPENAI_API_KEY, and export it.");
  }
  if (std::ranges::any_of(api_key, [](char c) { return c <= ' ' || c > '~'; })) {
    throw UserError("the key contains a space, a line break or a character that is not ASCII. Set it again.");
  }
  return api_key;
}

std::string read_prompt(const std::string& path) {
  if (path.empty()) return std::string(trim(get_embedded_resources().at("configs/llm/prompt.txt")));
  TextStream stream(InputFile(path), "");
  std::string prompt;
  for (std::string_view block; !(block = stream.read_block()).empty();) prompt += block;
  replace_all(prompt, "\r\n", "\n");
  if (trim(prompt).empty()) throw UserError("the prompt {} is empty.", path);
  for (const char* placeholder : {"{post}", "{text}"}) {
    if (!prompt.contains(placeholder)) continue;
    throw UserError("{} has a placeholder, {}, but each post follows the prompt in a message of its own. Remove it.",
                    path, placeholder);
  }
  return std::string(trim(prompt));
}

}  // namespace

Url parse_completions_url(const std::string& address) {
  auto url = Url::parse(address);
  if (!url) throw UserError("the server's address must be a full URL, such as http://localhost:8080/v1.");
  if (url->has_credentials) {
    throw UserError("the server's address contains credentials. Put the key in {} instead.",
                    ChatOptions::kDefaultKeyVariable);
  }
  while (url->path.ends_with('/')) url->path.pop_back();
  if (url->path.empty()) url->path = "/v1";
  if (!url->path.ends_with(kCompletionsPath)) url->path += kCompletionsPath;
  return *url;
}

ChatServer::ChatServer(const ChatOptions& options)
    : options_(options),
      url_(parse_completions_url(options.url)),
      api_key_(read_api_key(options.api_key_variable)),
      prompt_(read_prompt(options.prompt_path)),
      request_fields_(options),
      fingerprint_(
          compute_sha256(fmt::format("{}\n{}\n{}", get_endpoint_url(), request_fields_.get_fingerprint(), prompt_))),
      query_secrets_(find_query_secrets(url_.query)) {
  if (options.model_name.empty()) throw UserError("--llm NAME is required: the model, as the server names it.");
  if (!api_key_.empty() && url_.scheme == "http" && !url_.is_loopback()) {
    log_warning("the key is sent to {} unencrypted. Use https if the server supports it.", url_.get_origin());
  }
}

Json ChatServer::make_request(const std::string& post_text) const {
  const std::string user_content = escape_control_tokens(Json{{"post", post_text}}.dump());
  Json request = request_fields_.get_fields();
  request["messages"] = {{{"role", "system"}, {"content", prompt_}}, {{"role", "user"}, {"content", user_content}}};
  return request;
}

HttpResponse ChatServer::request_completion(const std::string& post_text, const std::stop_token& stop_token) {
  const RetryPolicy policy{.max_attempts = options_.max_retries + 1,
                           .initial_backoff = std::chrono::milliseconds(500),
                           .stop_token = stop_token};
  Json request = make_request(post_text);
  for (std::vector<size_t> fallback_indices;;) {
    HttpResponse response = send_with_retries(policy, [&] { return send_single_request(request, stop_token); });
    if (response.status == 200) request_fields_.record_success(request, fallback_indices);
    if (response.status != 400 && response.status != 422 && response.status != 500) return response;
    if (is_filtered(response)) return response;
    const std::optional<size_t> index = request_fields_.apply_fallback(request, extract_error_message(response.body));
    if (!index) return response;
    fallback_indices.push_back(*index);
  }
}

bool ChatServer::lists_other_model(const std::string& model_name) const try {
  const std::string base_url = get_endpoint_url().substr(0, get_endpoint_url().size() - kCompletionsPath.size());
  const Json models_response = parse_json_or_null(
      send_request(
          {.url = append_query(base_url + "/models"), .bearer_token = api_key_, .timeout = std::chrono::seconds(3)})
          .body);
  const Json& models = get_member(models_response, "data");
  if (!models.is_array() || models.size() != 1) return false;
  // Ollama lists a model with its default tag.
  const std::string model_id = get_string(models.front(), "id");
  return model_id != model_name && model_id != model_name + ":latest";
} catch (const NetworkError&) {
  return false;
}

std::string ChatServer::append_query(const std::string& url) const {
  return url_.query.empty() ? url : url + "?" + url_.query;
}

void ChatServer::sanitize_body(HttpResponse& response) const {
  std::string& body = response.body;
  body = Json::parse(Json(body).dump(-1, ' ', false, Json::error_handler_t::replace));
  // Serializing again removes optional escapes such as \/ and \u003d, which would prevent a match.
  if (const Json json = parse_json_or_null(body); json.is_structured()) body = json.dump();
  if (api_key_.size() >= (response.status == 200 ? kMinSecretLength : 1)) replace_all(body, api_key_, "[key]");
  for (const std::string& secret : query_secrets_) replace_all(body, secret, "[key]");
}

void ChatServer::wait_for_rate_limit(const std::stop_token& stop_token) {
  if (!options_.requests_per_minute) return;
  const std::chrono::duration<double> interval(60 / *options_.requests_per_minute);
  std::unique_lock lock(mutex_);
  const auto send_time = std::max(next_request_time_, std::chrono::steady_clock::now());
  next_request_time_ = send_time + std::chrono::ceil<std::chrono::microseconds>(interval);
  lock.unlock();
  sleep_until(send_time, stop_token);
}

HttpResponse ChatServer::send_single_request(const Json& request, const std::stop_token& stop_token) {
  wait_for_rate_limit(stop_token);
  if (stop_token.stop_requested()) throw NetworkError("the run was stopped");
  ++request_count_;
  HttpResponse response;
  try {
    response = send_request({.url = append_query(get_endpoint_url()),
                             .bearer_token = api_key_,
                             .json_body = request.dump(),
                             .timeout = std::chrono::milliseconds(std::lround(1000 * options_.timeout_seconds)),
                             .stop_token = stop_token});
  } catch (const ConnectionError& error) {
    if (has_connected_) throw;
    throw std::runtime_error(fmt::format("cannot reach {}: {}. Check the address, and that the server is running.",
                                         get_endpoint_url(), error.what()));
  }
  has_connected_ = true;
  sanitize_body(response);
  throw_if_fatal(response);
  return response;
}

void ChatServer::throw_if_fatal(const HttpResponse& response) const {
  if (response.status == 200 || is_filtered(response)) return;
  const std::string message = extract_error_message(response.body);
  const std::string description =
      fmt::format("{} answered {}, {}.", get_endpoint_url(), response.status, quote(message));
  if (response.status / 100 == 3) {
    throw UserError(
        "{} redirects to {}. Neither the key nor the posts follow a redirect: if you trust it, give that address.",
        get_endpoint_url(), quote(response.redirect_url.substr(0, response.redirect_url.find('?'))));
  }
  if (response.status == 401 || response.status == 403) {
    throw UserError("{} {} {}, or name another variable with --key-variable.", description,
                    api_key_.empty() ? "Put a key in" : "Check the key in", options_.api_key_variable);
  }
  if (response.status == 404)
    throw UserError("{} Check the address, which usually ends in /v1, and --llm.", description);
  if (response.status == 402 || message.contains("insufficient_quota")) {
    throw std::runtime_error(description +
                             " The quota is used up. Raise it and repeat the command: completed replies are cached.");
  }
}

}  // namespace xmutest
