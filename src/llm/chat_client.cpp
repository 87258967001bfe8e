#include "xmutest/llm/chat_client.h"

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "chat_server.h"
#include "circuit_breaker.h"
#include "reply_cache.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

fs::path get_cache_path(const ChatOptions& options, const ChatServer& server) {
  const fs::path directory =
      options.cache_directory.empty() ? get_cache_home() / "xmutest" / "replies" : fs::path(options.cache_directory);
  return directory / (server.fingerprint().substr(0, 32) + ".jsonl");
}

/// A post's canonical text, and its key in the cache.
struct KeyedPost {
  explicit KeyedPost(const Post& post) : text(canonicalize_text(post.text)), key(compute_sha256(text)) {}

  std::string text;
  std::string key;
};

}  // namespace

struct ChatClient::State {
  explicit State(const ChatOptions& options)
      : server(options),
        cache(get_cache_path(options, server), options.max_tokens),
        concurrency(options.concurrency),
        model_name(cache.get_latest_model()) {}

  void queue_request(const KeyedPost& post) {
    const auto [entry, is_new] = reply_futures.try_emplace(post.key);
    if (!is_new) return;
    if (workers.empty()) cache.open();
    if (std::ssize(workers) < concurrency) workers.emplace_back([this] { run_worker(); });
    const std::scoped_lock lock(mutex);
    entry->second = request_queue.emplace_back([this, post] { return fetch_reply_or_abort(post); }).get_future();
    queue_condition.notify_one();
  }

  void prefetch_reply(const KeyedPost& post) {
    if (!is_model_resolved) initial_posts.push_back(post);
    const Reply* cached_reply = cache.find_reply(post.key, model_name);
    if (cached_reply == nullptr) return queue_request(post);
    // The circuit breaker must count the cached replies before it evaluates the first responses.
    if (counted_keys.insert(post.key).second) circuit_breaker.record_cached_reply(*cached_reply);
  }

  void switch_model(const std::string& reported_model_name) {
    if (!model_name.empty()) {
      log_info("The server now reports the model {}, so the cached replies of {} are not used.",
               quote(reported_model_name), quote(model_name));
    }
    model_name = reported_model_name;
    counted_keys.clear();
    circuit_breaker.reset_cached_counts();
  }

  /// Sets `model` to the one that the first response reports, and requests the posts that are cached only for another.
  /// If no request is needed and the server lists no other model, the cache's latest model is kept.
  void resolve_model() {
    if (reply_futures.empty()) {
      const auto has_model = [&](const KeyedPost& post) {
        return !cache.find_reply(post.key, model_name)->model_name.empty();
      };
      const auto post = std::ranges::find_if(initial_posts, has_model);
      if (post != initial_posts.end() && server.lists_other_model(model_name)) queue_request(*post);
    }
    for (const KeyedPost& post : initial_posts) {
      const auto entry = reply_futures.find(post.key);
      if (entry == reply_futures.end()) continue;
      const Reply& reply = entry->second.get();
      if (!reply.model_name.empty() && reply.model_name != model_name) switch_model(reply.model_name);
      if (!reply.model_name.empty() || reply.status == LlmStatus::ok) break;
    }
    is_model_resolved = true;
    for (const KeyedPost& post : std::exchange(initial_posts, {})) prefetch_reply(post);
  }

  Reply get_reply(const KeyedPost& post) {
    prefetch_reply(post);
    if (!is_model_resolved) resolve_model();
    if (const Reply* cached_reply = cache.find_reply(post.key, model_name)) return *cached_reply;
    const Reply& reply = reply_futures.at(post.key).get();
    if (model_name.empty()) model_name = reply.model_name;
    if (reply.model_name.empty() || reply.model_name == model_name) return reply;
    throw std::runtime_error(
        fmt::format("{} now reports the model {}, but the earlier posts have replies of {}, and one result cannot mix "
                    "two models. Repeat the command to use the current model for every post, or name a fixed version "
                    "with --llm.",
                    server.get_endpoint_url(), quote(reply.model_name), quote(model_name)));
  }

  Reply fetch_reply(const KeyedPost& post) {
    if (circuit_breaker.is_open())
      return {.status = LlmStatus::failed, .text = "not requested, because the run stopped early"};
    Reply reply{.status = LlmStatus::failed};
    std::optional<long> http_status;
    try {
      const HttpResponse response = server.request_completion(post.text, request_stop_source.get_token());
      http_status = response.status;
      reply = response.is_oversized
                  ? Reply{.status = LlmStatus::failed, .text = "the response is over the limit of 1 MB"}
                  : parse_completion(response.status, response.body);
      if (reply.is_cacheable) cache.add_response(post.key, response.status, response.body);
    } catch (const NetworkError& error) {
      reply.text = error.what();
    }
    prompt_tokens += reply.prompt_tokens;
    completion_tokens += reply.completion_tokens;
    circuit_breaker.record_fetched_reply(reply, http_status);
    return reply;
  }

  /// After a fatal error, cancels the other requests and rethrows that error for every post.
  Reply fetch_reply_or_abort(const KeyedPost& post) {
    Reply reply;
    std::exception_ptr error;
    try {
      reply = fetch_reply(post);
    } catch (...) {
      error = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    if (!fatal_error) fatal_error = error;
    if (!fatal_error) return reply;
    request_stop_source.request_stop();
    std::rethrow_exception(fatal_error);
  }

  void run_worker() {
    while (true) {
      std::unique_lock lock(mutex);
      if (!queue_condition.wait(lock, worker_stop_source.get_token(), [&] { return !request_queue.empty(); }) ||
          worker_stop_source.stop_requested())
        return;
      std::packaged_task<Reply()> task = std::move(request_queue.front());
      request_queue.pop_front();
      lock.unlock();
      task();
    }
  }

  ChatServer server;
  ReplyCache cache;
  CircuitBreaker circuit_breaker;
  int concurrency;
  /// The model of every reply that is returned. Empty while none has been reported.
  std::string model_name;
  bool is_model_resolved = false;
  /// The posts that were prefetched before the model was resolved.
  std::vector<KeyedPost> initial_posts;
  /// The requested replies, by key.
  std::unordered_map<std::string, std::shared_future<Reply>> reply_futures;
  /// The keys of the posts that were counted as cache hits, or by a dry run.
  std::unordered_set<std::string> counted_keys;

  std::atomic<uint64_t> prompt_tokens = 0, completion_tokens = 0;
  /// `request_stop_source` cancels the requests, and `worker_stop_source` ends the worker threads.
  std::stop_source request_stop_source, worker_stop_source;
  std::mutex mutex;
  std::exception_ptr fatal_error;
  std::condition_variable_any queue_condition;
  std::deque<std::packaged_task<Reply()>> request_queue;
  /// Declared last, so that the threads are joined before the other members are destroyed.
  std::vector<std::jthread> workers;
};

ChatClient::ChatClient(const ChatOptions& options) : state_(std::make_unique<State>(options)) {}

ChatClient::~ChatClient() {
  state_->request_stop_source.request_stop();
  state_->worker_stop_source.request_stop();
}

void ChatClient::prefetch_reply(const Post& post) {
  state_->prefetch_reply(KeyedPost(post));
}

Reply ChatClient::get_reply(const Post& post) {
  return state_->get_reply(KeyedPost(post));
}

bool ChatClient::needs_request(const Post& post) {
  const std::string key = KeyedPost(post).key;
  return state_->counted_keys.insert(key).second && state_->cache.find_reply(key, state_->model_name) == nullptr;
}

std::string ChatClient::format_request(const Post& post) const {
  return fmt::format("POST {}\n{}\n", state_->server.get_endpoint_url(),
                     state_->server.make_request(canonicalize_text(post.text)).dump(2));
}

std::string ChatClient::describe_failure() const {
  return state_->circuit_breaker.describe_failure();
}

void ChatClient::log_usage() const {
  log_info("Requests: {}. Tokens: {} in prompts, {} in replies. Replies from the cache: {} ({}).{}",
           state_->server.request_count(), state_->prompt_tokens.load(), state_->completion_tokens.load(),
           state_->counted_keys.size(), state_->cache.path().string(),
           state_->model_name.empty() ? "" : fmt::format(" Model: {}.", quote(state_->model_name)));
}

std::string hash_server_address(const std::string& address) {
  const Url url = parse_completions_url(address);
  return compute_sha256(url.get_origin() + url.path);
}

}  // namespace xmutest
