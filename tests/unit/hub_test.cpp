#include "xmutest/hub/hub.h"

#include <mutex>
#include <utility>

#include "support/server.h"
#include "support/support.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

using Request = LoopbackServer::Request;
using Response = LoopbackServer::Response;

/// A hub with one model, whose weights lie on a second server, as they do on the real one.
class HubTest : public TempDirectoryTest {
 protected:
  fs::path resolve_model(const std::string& name = "org/model") {
    return resolve_model_directory(name, std::array{"vocab.txt", "tokenizer.json"}, hub_config);
  }

  Response handle_request(const Request& request) {
    const std::scoped_lock lock(mutex);
    requests.push_back(request);
    if (request.path == "/blob") return {.body = weights};
    if (unavailable_response_count-- > 0) return {.status = 503, .headers = {{"Retry-After", "0"}}};
    if (request.path.starts_with("/old/"))
      return {.status = 307, .headers = {{"Location", "/org" + request.path.substr(4)}}};
    if (request.path.starts_with("/org/gated/")) return {.status = 401, .headers = {{"X-Error-Code", "GatedRepo"}}};
    if (!request.path.starts_with("/org/model/")) return {.status = 401, .headers = {{"X-Error-Code", "RepoNotFound"}}};
    const std::string file = fs::path(request.path).filename();
    if (file == "pytorch_model.bin") {
      return {.status = 302,
              .headers = {{"Location", (is_proxied ? hub_server.url() : storage_server.url()) + "/blob"},
                          {"X-Repo-Commit", commit_hash},
                          {"X-Linked-Etag", '"' + compute_sha256("weights") + '"'},
                          {"X-Linked-Size", "7"}}};
    }
    if (file != "config.json" && file != "vocab.txt")
      return {.status = 404, .headers = {{"X-Error-Code", "EntryNotFound"}}};
    return {.body = file, .headers = {{"X-Repo-Commit", commit_hash}, {"ETag", "W/\"etag-" + file + '"'}}};
  }

  std::mutex mutex;
  std::vector<Request> requests;
  std::string commit_hash = "c0ffee";
  std::string weights = "weights";
  std::string storage_authorization = "never asked";
  int unavailable_response_count = 0;
  bool is_proxied = false;
  LoopbackServer storage_server{[this](const Request& request) {
    storage_authorization = request.authorization;
    return Response{.body = weights};
  }};
  LoopbackServer hub_server{[this](const Request& request) { return handle_request(request); }};
  HubConfig hub_config{.endpoint = hub_server.url(),
                       .cache_directory = get_path("hub"),
                       .token = "secret",
                       .retry_policy = {3, std::chrono::milliseconds(1)}};
};

TEST_F(HubTest, PopulatesHuggingFaceCacheAndDoesNotForwardTokenOnRedirect) {
  const fs::path snapshot_directory = resolve_model();
  EXPECT_EQ(snapshot_directory, get_path("hub/models--org--model/snapshots/c0ffee"));
  EXPECT_EQ(read_file(snapshot_directory / "pytorch_model.bin"), "weights");
  EXPECT_EQ(fs::read_symlink(snapshot_directory / "vocab.txt"), "../../blobs/etag-vocab.txt");
  EXPECT_EQ(read_file(get_path("hub/models--org--model/refs/main")), "c0ffee");
  EXPECT_EQ(requests.back().authorization, "Bearer secret");
  EXPECT_EQ(storage_authorization, "");

  requests.clear();
  EXPECT_EQ(resolve_model(), snapshot_directory);
  EXPECT_EQ(requests.size(), 1U);
}

TEST_F(HubTest, FollowsRenameAndRetriesUnavailableServer) {
  unavailable_response_count = 2;
  EXPECT_EQ(read_file(resolve_model("old/model") / "config.json"), "config.json");
}

TEST_F(HubTest, UsesCacheWhenOfflineOrServerIsUnavailable) {
  hub_config.is_offline = true;
  EXPECT_THAT(catch_user_error([&] { resolve_model(); }), HasSubstr("HF_HUB_OFFLINE"));
  EXPECT_THAT(requests, IsEmpty());
  hub_config.is_offline = false;
  const fs::path snapshot_directory = resolve_model();
  unavailable_response_count = 100;
  EXPECT_EQ(resolve_model(), snapshot_directory);
  hub_config.is_offline = true;
  EXPECT_EQ(resolve_model(), snapshot_directory);
}

TEST_F(HubTest, DoesNotFollowSameOriginRedirectWithMetadata) {
  is_proxied = true;
  EXPECT_EQ(read_file(resolve_model() / "pytorch_model.bin"), "weights");
}

TEST_F(HubTest, RejectsInvalidConfigEvenIfOlderRevisionIsCached) {
  resolve_model();
  commit_hash = "decade";
  requests.clear();
  const auto reject_config = [](const fs::path& directory) {
    throw UserError("bad {}", read_file(directory / "config.json"));
  };
  EXPECT_EQ(catch_user_error(
                [&] { resolve_model_directory("org/model", std::array{"vocab.txt"}, hub_config, reject_config); }),
            "bad config.json");
  for (const Request& request : requests) EXPECT_THAT(request.path, HasSubstr("config.json"));
}

TEST_F(HubTest, DiscardsCorruptDownload) {
  weights = "wrights";
  EXPECT_THROW(resolve_model(), NetworkError);
  EXPECT_FALSE(fs::exists(get_path("hub/models--org--model/blobs") / compute_sha256("weights")));
  weights = "weights";
  EXPECT_EQ(read_file(resolve_model() / "pytorch_model.bin"), "weights");
}

TEST_F(HubTest, DistinguishesGatedFromMissingAndRejectsInvalidNames) {
  EXPECT_THAT(catch_user_error([&] { resolve_model("org/gated"); }), HasSubstr("gated"));
  EXPECT_THAT(catch_user_error([&] { resolve_model("org/typo"); }), HasSubstr("neither a directory nor a model"));
  EXPECT_THAT(catch_user_error([&] { resolve_model("runs/deep/typo"); }), HasSubstr("no directory"));
  commit_hash = "../elsewhere";
  EXPECT_THROW(resolve_model(), NetworkError);
  EXPECT_FALSE(fs::exists(get_path("hub")));
}

}  // namespace
}  // namespace xmutest
