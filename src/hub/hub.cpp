#include "xmutest/hub/hub.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>

#include "xmutest/hub/state_dict.h"
#include "xmutest/net/url.h"
#include "xmutest/text/unicode.h"
#include "xmutest/text/words.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"
#include "xmutest/util/progress.h"

namespace xmutest {
namespace {

constexpr const char* kConfigFileName = "config.json";

bool is_safe_file_name(std::string_view name) {
  const auto is_allowed_character = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, is_allowed_character);
}

struct RemoteFile {
  std::string url;
  std::string commit;
  std::string etag;
  uint64_t size = 0;
};

/// A hub repository and its cache directory, which contains `blobs/ETAG`, `snapshots/COMMIT/FILE` and `refs/main`.
class Repository {
 public:
  Repository(std::string name, const HubConfig& hub_config) : name_(std::move(name)), hub_config_(hub_config) {
    std::string escaped_name = name_;
    if (const size_t separator_offset = escaped_name.find('/'); separator_offset != std::string::npos)
      escaped_name.replace(separator_offset, 1, "--");
    directory_ = hub_config.cache_directory / ("models--" + escaped_name);
  }

  fs::path fetch_model(std::span<const char* const> extra_file_names, const ConfigCheck& check_config) {
    // The branch is resolved once, so that all files come from one commit. If a snapshot is cached, the request is not
    // retried, so that a network outage does not delay loading.
    RetryPolicy retry_policy = hub_config_.retry_policy;
    if (find_cached_snapshot()) retry_policy.max_attempts = 1;
    const auto config_metadata = fetch_metadata("main", kConfigFileName, retry_policy);
    if (!config_metadata)
      throw UserError("{} has no {} on {}, so it is not a model.", name_, kConfigFileName, hub_config_.endpoint);
    commit_ = config_metadata->commit;
    cache_file(*config_metadata, kConfigFileName);
    const auto weight_file_names = get_weight_file_names();
    if (std::ranges::none_of(weight_file_names,
                             [&](const char* file_name) { return fs::exists(get_snapshot_directory() / file_name); }))
      check_config(get_snapshot_directory());
    for (const char* file_name : extra_file_names) fetch_file(file_name);
    const auto weight_file_it =
        std::ranges::find_if(weight_file_names, [&](const char* file_name) { return fetch_file(file_name); });
    if (weight_file_it != weight_file_names.end() && std::string_view(*weight_file_it).ends_with(".json")) {
      for (const std::string& shard_name : read_shard_names(get_snapshot_directory() / *weight_file_it))
        fetch_file(shard_name);
    }
    if (find_cached_snapshot() != get_snapshot_directory()) write_file(directory_ / "refs/main", commit_);
    return get_snapshot_directory();
  }

  [[nodiscard]] std::optional<fs::path> find_cached_snapshot() const {
    if (!fs::exists(directory_ / "refs/main")) return std::nullopt;
    const fs::path path = directory_ / "snapshots" / trim(read_file(directory_ / "refs/main"));
    return fs::exists(path / kConfigFileName) ? std::optional(path) : std::nullopt;
  }

 private:
  [[nodiscard]] fs::path get_snapshot_directory() const { return directory_ / "snapshots" / commit_; }

  [[nodiscard]] HttpRequest make_request(const std::string& url) const {
    return {.url = url,
            .bearer_token = is_same_origin(url, hub_config_.endpoint) ? hub_config_.token : "",
            .on_body = nullptr};
  }

  /// Returns whether the repository has the file.
  bool fetch_file(const std::string& file_name) {
    const fs::path no_exist_marker_path = directory_ / ".no_exist" / commit_ / file_name;
    if (fs::exists(get_snapshot_directory() / file_name)) return true;
    if (fs::exists(no_exist_marker_path)) return false;
    const auto remote_file = fetch_metadata(commit_, file_name, hub_config_.retry_policy);
    if (remote_file) {
      cache_file(*remote_file, file_name);
    } else if (std::error_code error; fs::create_directories(no_exist_marker_path.parent_path(), error), !error) {
      write_file(no_exist_marker_path, "");
    }
    return remote_file.has_value();
  }

  [[nodiscard]] std::optional<RemoteFile> fetch_metadata(const std::string& revision, const std::string& file_name,
                                                         const RetryPolicy& retry_policy) const {
    std::string url = fmt::format("{}/{}/resolve/{}/{}", hub_config_.endpoint, name_, revision, file_name);
    HttpResponse response;
    for (int request_count = 0; request_count < kMaxRedirects; ++request_count) {
      HttpRequest head_request = make_request(url);
      head_request.head_only = true;
      response = send_with_retries(retry_policy, [&] { return send_request(head_request); });
      if (response.redirect_url.empty() || !is_same_origin(response.redirect_url, hub_config_.endpoint)) break;
      // Behind a proxy, the redirect to storage stays on this origin, and only it carries the metadata.
      if (!response.get_header("x-linked-etag").empty()) break;
      url = response.redirect_url;
    }
    const std::string error_code = response.get_header("x-error-code");
    if (response.status == 404 &&
        (error_code == "EntryNotFound" || (error_code.empty() && file_name != kConfigFileName)))
      return std::nullopt;
    if (response.status >= 400) throw_http_error(response);

    const auto get_preferred_header = [&](const char* linked_name, const char* fallback_name) {
      return response.get_header(response.get_header(linked_name).empty() ? fallback_name : linked_name);
    };
    RemoteFile remote_file{
        .url = url,
        .commit = response.get_header("x-repo-commit"),
        .etag = get_preferred_header("x-linked-etag", "etag"),
        .size = std::strtoull(get_preferred_header("x-linked-size", "content-length").c_str(), nullptr, 10)};
    if (remote_file.etag.starts_with("W/")) remote_file.etag.erase(0, 2);
    std::erase(remote_file.etag, '"');
    if (!is_safe_file_name(remote_file.commit) || !is_safe_file_name(remote_file.etag)) {
      throw NetworkError("the response lacks the valid X-Repo-Commit and ETag headers that a model hub sends");
    }
    return remote_file;
  }

  [[noreturn]] void throw_http_error(const HttpResponse& response) const {
    if (response.get_header("x-error-code") == "GatedRepo") {
      throw UserError("{0} is gated. Accept its terms at {1}/{0}, then set HF_TOKEN to your access token.", name_,
                      hub_config_.endpoint);
    }
    if (response.status != 401 && response.status != 403 && response.status != 404) {
      throw NetworkError(fmt::format("the server responded with status {}", response.status));
    }
    throw UserError("{} is neither a directory nor a model that {} serves (status {}). Check the name; {}.", name_,
                    hub_config_.endpoint, response.status,
                    hub_config_.token.empty()
                        ? "for a private model, set HF_TOKEN"
                        : "and check HF_TOKEN or the token file, since an expired token fails for public models too");
  }

  void cache_file(const RemoteFile& remote_file, const std::string& file_name) const {
    const fs::path link_path = get_snapshot_directory() / file_name;
    if (fs::exists(link_path)) return;
    const fs::path lock_directory_path = hub_config_.cache_directory / ".locks" / directory_.filename();
    make_directories(lock_directory_path);
    const FileLock lock = FileLock::acquire(lock_directory_path / (remote_file.etag + ".lock"));
    if (fs::exists(link_path)) return;
    if (!fs::exists(directory_ / "blobs" / remote_file.etag)) {
      const HttpResponse response =
          send_with_retries(hub_config_.retry_policy, [&] { return download_blob(remote_file, file_name); });
      if (response.status != 200) throw_http_error(response);
    }
    make_directories(get_snapshot_directory());
    fs::remove(link_path);  // Removes a dangling link.
    fs::create_symlink(fs::path("../../blobs") / remote_file.etag, link_path);
  }

  [[nodiscard]] HttpResponse download_blob(const RemoteFile& remote_file, const std::string& file_name) const {
    constexpr uint64_t kMegabyte = 1'000'000;
    if (remote_file.size >= kMegabyte)
      log_info("Downloading {} of {} ({} MB)", file_name, name_, remote_file.size / kMegabyte);
    OutputFile blob_file(directory_ / "blobs" / remote_file.etag);
    ProgressBar progress(file_name, remote_file.size / kMegabyte, "MB");
    Sha256 hash;
    uint64_t received_bytes = 0;
    HttpResponse response = send_following_redirects(remote_file.url, [&](const std::string& url) {
      HttpRequest get_request = make_request(url);
      get_request.on_body = [&](std::string_view bytes) {
        blob_file.write(bytes);
        hash.update(bytes);
        progress.advance((received_bytes + bytes.size()) / kMegabyte - received_bytes / kMegabyte);
        received_bytes += bytes.size();
      };
      return get_request;
    });
    if (response.status != 200) return response;
    if ((remote_file.size != 0 && received_bytes != remote_file.size) ||
        (remote_file.etag.size() == 64 && hash.finalize_hex() != remote_file.etag)) {
      throw NetworkError(fmt::format("the download of {} has the wrong size or checksum", file_name));
    }
    blob_file.commit();
    return response;
  }

  std::string name_;
  const HubConfig& hub_config_;
  fs::path directory_;
  std::string commit_;
};

}  // namespace

HubConfig HubConfig::from_environment() {
  HubConfig hub_config;
  const std::string hf_home_directory = get_env_or_default("HF_HOME", get_cache_home() / "huggingface");
  hub_config.cache_directory =
      get_env_or_default("HF_HUB_CACHE", get_env_or_default("HUGGINGFACE_HUB_CACHE", hf_home_directory + "/hub"));
  hub_config.endpoint = get_env_or_default("HF_ENDPOINT", hub_config.endpoint);
  while (hub_config.endpoint.ends_with('/')) hub_config.endpoint.pop_back();
  const std::string token_path = get_env_or_default("HF_TOKEN_PATH", hf_home_directory + "/token");
  hub_config.token = trim(get_env_or_default("HF_TOKEN", fs::exists(token_path) ? read_file(token_path) : ""));
  const std::string offline_setting =
      normalize_casefold(get_env_or_default("HF_HUB_OFFLINE", get_env_or_default("TRANSFORMERS_OFFLINE", "")));
  hub_config.is_offline =
      offline_setting == "1" || offline_setting == "true" || offline_setting == "yes" || offline_setting == "on";
  return hub_config;
}

fs::path resolve_model_directory(const std::string& name, std::span<const char* const> extra_file_names,
                                 const HubConfig& hub_config, const ConfigCheck& check_config) {
  if (fs::is_directory(name)) return name;
  if (fs::exists(name))
    throw UserError("{} is a file. Specify the model directory, which contains {}.", name, kConfigFileName);
  const size_t separator_offset = name.find('/');
  if (!is_safe_file_name(name.substr(0, separator_offset)) || !is_safe_file_name(name.substr(separator_offset + 1))) {
    throw UserError("there is no directory {}, and that is not a hub name such as FacebookAI/xlm-roberta-base.", name);
  }
  Repository repository(name, hub_config);
  std::string fallback_reason = "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set";
  // An error from `check_config` is not the hub's, so it must not select an older cached revision.
  bool is_checking_config = false;
  const auto run_config_check = [&](const fs::path& directory) {
    is_checking_config = true;
    if (check_config) check_config(directory);
    is_checking_config = false;
  };
  try {
    if (!hub_config.is_offline) return repository.fetch_model(extra_file_names, run_config_check);
  } catch (const NetworkError& error) {
    fallback_reason = fmt::format("fetching it from {} failed: {}", hub_config.endpoint, error.what());
  } catch (const UserError&) {
    if (is_checking_config || !repository.find_cached_snapshot()) throw;
    fallback_reason = "the hub no longer serves it";
  }
  const auto cached_snapshot_directory = repository.find_cached_snapshot();
  const std::string message = fmt::format("{} is neither a directory nor in the cache, {}, and {}.", name,
                                          hub_config.cache_directory.string(), fallback_reason);
  if (!cached_snapshot_directory && hub_config.is_offline) throw UserError("{}", message);
  if (!cached_snapshot_directory) throw NetworkError(message + " Check the name and the network.");
  if (!hub_config.is_offline) log_warning("using the cached copy of {}, since {}.", name, fallback_reason);
  return *cached_snapshot_directory;
}

}  // namespace xmutest
