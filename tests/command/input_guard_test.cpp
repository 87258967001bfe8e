#include <atomic>

#include "support/server.h"
#include "support/support.h"

namespace xmutest {
namespace {

class InputGuardTest : public TempDirectoryTest {
 protected:
  static std::string repeat_text(const std::string& text, size_t count) {
    std::string repeated_text;
    for (size_t index = 0; index < count; ++index) repeated_text += text;
    return repeated_text;
  }
};

TEST_F(InputGuardTest, EscapesControlCodesInFileNames) {
  const std::string name = "पोस्ट\x1b[31m\u009b\u202e.txt";
  const std::string escaped_name = "पोस्ट\\x1b[31m\\x9b\\u202e.txt";
  const std::string command = fmt::format("predict '{}' --model $fixtures/trained/format-1-bert", name);
  EXPECT_THAT(run_expecting_usage_error(command), AllOf(HasSubstr(escaped_name), Not(HasSubstr("\x1b"))));
  create_file(name, "a post\n");
  EXPECT_THAT(run_expecting_success(fmt::format("{} -o '{}.jsonl'", command, name)).err,
              AllOf(HasSubstr(escaped_name + ".jsonl"), Not(HasSubstr("\x1b"))));
}

TEST_F(InputGuardTest, OcclusionRejectsPostAboveWordLimit) {
  create_file("posts.csv", "id,text\nshort,a post\nlong," + repeat_text("word ", 2001) + "\n");
  EXPECT_THAT(run_expecting_usage_error("explain posts.csv --model $fixtures/trained/format-1-bert --method occlusion"),
              AllOf(HasSubstr("'long' has 2001 words"), HasSubstr("at most 2000")));
}

TEST_F(InputGuardTest, RejectsPostAboveWordLimitBeforeLoadingModel) {
  create_file("posts.csv", "id,text\nshort,a post\nlong," + repeat_text("word ", 20'000) + "\n");
  for (const std::string method : {"occlusion", "lime", "shap"})
    EXPECT_THAT(run_expecting_usage_error("explain posts.csv --model missing --method " + method),
                HasSubstr("'long' has 20000 words"));
}

TEST_F(InputGuardTest, ComputesOnlyFleissKappaFor1000Annotators) {
  // Word 1 is marked by nobody, word 2 by half and word 3 by all: observed = (2 + 499 / 999) / 3 and chance = 1 / 2.
  create_file("posts.jsonl", R"({"text": "a b c", "label": "hate", "rationale": [)" +
                                 repeat_text("[0,0,1],[0,1,1],", 499) + "[0,0,1],[0,1,1]]}\n");
  const ProcessResult result = run_shell(R"(timeout 20 "$xmutest" data check posts.jsonl --json)");
  ASSERT_EQ(result.status, 0) << result.err;
  const Json agreement = Json::parse(result.out)["files"][0]["word_agreement"];
  EXPECT_NEAR(agreement["fleiss_kappa"], 2 * (2 + 499.0 / 999) / 3 - 1, 1e-7);
  EXPECT_EQ(agreement["cohen_kappa"].size(), 0);
  EXPECT_THAT(run_expecting_success("data check posts.jsonl").out,
              HasSubstr("Cohen's is computed for at most 20 annotators"));
}

/// A hub that serves one `config.json`, and counts the requests for other files.
class HubModelGuardTest : public TempDirectoryTest {
 protected:
  /// Runs a command that must be refused before any other file is requested, and returns its standard error.
  std::string expect_rejected_before_download(const std::string& config, const std::string& arguments) {
    std::atomic<int> other_request_count = 0;
    const LoopbackServer hub_server([&](const LoopbackServer::Request& request) {
      const bool is_config = request.path.ends_with("/config.json");
      if (!is_config) ++other_request_count;
      return LoopbackServer::Response{
          .status = is_config ? 200 : 404, .body = config, .headers = {{"X-Repo-Commit", "c0ffee"}, {"ETag", "etag"}}};
    });
    const ProcessResult result = run_shell(
        fmt::format("rm -rf .cache; HF_HUB_OFFLINE= HF_ENDPOINT={} \"$xmutest\" {}", hub_server.url(), arguments));
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_EQ(other_request_count, 0) << arguments;
    return result.err;
  }

  static constexpr const char* kPredictCommand = "predict $sample/test.csv --model org/name";
  static constexpr const char* kTrainCommand = "train --data $sample/train.csv --out model --encoder org/name";
};

TEST_F(HubModelGuardTest, RejectsUnsupportedArchitectureBeforeDownloadingWeights) {
  for (const char* command : {kPredictCommand, kTrainCommand}) {
    EXPECT_THAT(expect_rejected_before_download(R"({"model_type": "t5"})", command), HasSubstr("architecture 't5'"));
    EXPECT_THAT(expect_rejected_before_download(R"({"model_type": "bert", "hidden_act": "tanh"})", command),
                HasSubstr("hidden_act"));
  }
}

TEST_F(HubModelGuardTest, RejectsIncompatibleModelBeforeDownloadingWeights) {
  const std::string config = R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"]})";
  EXPECT_THAT(expect_rejected_before_download(config, kPredictCommand), HasSubstr("not a trained sequence classifier"));
  EXPECT_THAT(expect_rejected_before_download(config, kTrainCommand), HasSubstr("--kind decoder"));
  EXPECT_THAT(expect_rejected_before_download(config, "data check $sample/test.csv --encoder org/name"),
              HasSubstr("'llama'"));
}

}  // namespace
}  // namespace xmutest
