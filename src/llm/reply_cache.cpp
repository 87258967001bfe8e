#include "reply_cache.h"

#include <fstream>

#include "lenient_json.h"

namespace xmutest {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

ReplyCache::ReplyCache(fs::path path, int max_tokens) : path_(std::move(path)), max_tokens_(max_tokens) {
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    const Json entry = line.empty() ? Json() : parse_json_or_null(line);
    const Json& status = get_member(entry, "http_status");
    if (get_member(entry, "format") != kFormatVersion || !status.is_number_integer()) continue;
    Reply reply = parse_completion(status, get_string(entry, "body"));
    if (!reply.model_name.empty()) latest_model_name_ = reply.model_name;
    if (reply.status == LlmStatus::truncated && get_member(entry, "max_tokens") < max_tokens) continue;
    replies_[get_string(entry, "post")].push_back(std::move(reply));
  }
}

const Reply* ReplyCache::find_reply(const std::string& key, const std::string& model_name) const {
  const auto entry = replies_.find(key);
  if (entry == replies_.end()) return nullptr;
  const auto it = std::ranges::find_if(
      entry->second, [&](const Reply& reply) { return reply.model_name.empty() || reply.model_name == model_name; });
  return it == entry->second.end() ? nullptr : &*it;
}

void ReplyCache::open() {
  make_directories(path_.parent_path());
  file_.reset(std::fopen(path_.c_str(), "abe"));
  if (!file_) throw make_write_error(path_);
  fs::permissions(path_, fs::perms::owner_read | fs::perms::owner_write);
  // Unbuffered, each entry is a single write, so entries of concurrent processes cannot interleave.
  static_cast<void>(std::setvbuf(file_.get(), nullptr, _IONBF, 0));
}

void ReplyCache::add_response(const std::string& key, long http_status, const std::string& body) {
  const Json entry{{"format", kFormatVersion},
                   {"post", key},
                   {"max_tokens", max_tokens_},
                   {"http_status", http_status},
                   {"body", body}};
  // The newline comes first, to terminate any partial line left by a killed process.
  const std::string line = "\n" + entry.dump();
  const std::scoped_lock lock(mutex_);
  if (std::fwrite(line.data(), 1, line.size(), file_.get()) != line.size()) throw make_write_error(path_);
}

}  // namespace xmutest
