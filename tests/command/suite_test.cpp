#include "support/chat.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

class SuiteTest : public MockChatServerTest {
 protected:
  SuiteTest() {
    run_shell("mkdir data && cp $sample/*.csv data/ && cp -r $fixtures/models/bert encoder");
    create_file("suite.json", R"({
      "data": "data", "variables": {"url": "", "rate": 0.01},
      "settings": {"encoder": "encoder", "epochs": 1, "learning-rate": "${rate}", "threads": 1, "resamples": 50},
      "models": {"one": {"recipe": "rationales"}, "two": {"from": "one"}},
      "llms": {"small": {"url": "${url}", "llm": "small", "retries": 0}},
      "rows": {"First": {"model": "one", "method": "attention"}, "Second": {"model": "two", "method": "ngram"},
               "Merged": {"model": "two", "method": "ngram", "llm": "small"}}})");
  }

  static constexpr const char* kRunSuiteCommand = "eval --suite suite.json --out out ";

  Json run_suite(const std::string& flags = "") {
    return Json::parse(run_expecting_success(kRunSuiteCommand + flags + " --json").out);
  }
  static Json find_row(const Json& table, const std::string& name, const std::string& kind = "measured") {
    for (const Json& candidate : table["rows"]) {
      if (candidate["name"] == name && candidate["kind"] == kind) return candidate;
    }
    return Json::object();
  }
  size_t count_pending_steps(const std::string& flags = "") {
    return static_cast<size_t>(std::stoi(
        run_shell(std::string("\"$xmutest\" ") + kRunSuiteCommand + flags + " --dry-run | grep -c '^to run'").out));
  }
};

// Rounding differs between processors and stage 2 amplifies it, hence the tolerance of 0.1.
TEST_F(SuiteTest, TinySuiteRunsEveryRecipeAndMethodAndMatchesBaseline) {
  const ProcessResult result = run_expecting_success(
      "eval --suite $source/configs/suites/tiny.json --out out --baseline $fixtures/tiny-suite.json --tolerance 0.1");
  EXPECT_THAT(result.out,
              AllOf(HasSubstr("LLM (not run: no server)"), HasSubstr("Every word"), HasSubstr("Sweep of alpha2")));
  for (const char* name : {"html", "md", "tex", "csv", "json"}) {
    EXPECT_THAT(read_file(get_path("out/report.").concat(name)),
                AllOf(HasSubstr("Stage 2 only"), HasSubstr(get_version()), HasSubstr("sha256")));
  }
  // Random words have a token-F1 of 0.21, within that tolerance of most rows, so token-F1 has tighter bounds.
  const Json actual_table = read_json_object(get_path("out/report.json"))["tables"][0];
  const Json expected_table = read_json_object(get_fixture_path("tiny-suite.json"))["tables"][0];
  ASSERT_EQ(expected_table.at("rows").size(), 8U);
  for (const Json& expected_row : expected_table.at("rows")) {
    const std::string name = expected_row.at("name");
    const Json actual_row = find_row(actual_table, name);
    const double token_f1 = actual_row.at("token_f1");
    const double tolerance = name == "X-MuTeST" ? 0.06 : 0.03;  // Only this row has a stage 2.
    EXPECT_GT(token_f1, expected_row.at("token_f1").get<double>() - tolerance) << name;
    EXPECT_GT(token_f1, actual_row.at("token_f1_random").get<double>() + 0.05) << name;
  }
  run_shell("cp out/report.json better.json");
  const std::string rerun_command = "eval --suite tiny --out out --baseline better.json";
  EXPECT_THAT(run_expecting_usage_error("eval --suite tiny --out out --baseline out/report.json"),
              HasSubstr("would be replaced"));
  EXPECT_THAT(run_expecting_success(rerun_command).err, HasSubstr("Steps: 0 to run"));
  edit_json("better.json", [](Json& json) { json["tables"][0]["rows"][1]["token_f1"] = 1; });
  const ProcessResult regression_result = run_xmutest(rerun_command);
  EXPECT_EQ(regression_result.status, 3);
  EXPECT_THAT(regression_result.err, HasSubstr("'Plain, SHAP': token_f1 got worse"));
}

TEST_F(SuiteTest, DryRunOfEveryBuiltInSuiteWritesNothing) {
  for (const std::string name :
       {"paper", "hindi", "telugu", "english", "hatexplain", "hatebrxplain", "guided", "tiny"}) {
    EXPECT_THAT(run_expecting_success("eval --data data --out out --dry-run --suite " + name).out,
                AllOf(HasSubstr("--stage 2"), HasSubstr("no server  xmutest consult")));
  }
  EXPECT_FALSE(fs::exists(get_path("out")));
}

TEST_F(SuiteTest, RerunsStepOnlyIfInputsOutputOrBuildChanged) {
  EXPECT_EQ(count_pending_steps(), 5U);
  EXPECT_EQ(find_row(run_suite("--row First")["tables"][0], "Second", "not run")["remark"], "not run");
  EXPECT_EQ(count_pending_steps(), 3U);
  const Json first_report = run_suite();
  EXPECT_EQ(run_suite(), first_report);
  EXPECT_EQ(count_pending_steps("--threads 2"), 0U);
  EXPECT_EQ(count_pending_steps("--top 3"), 2U);
  EXPECT_EQ(count_pending_steps("--set rate=0.02"), 5U);
  create_file("out/explanations/two/seed-1/test.ngram.jsonl", "");
  EXPECT_EQ(count_pending_steps(), 1U);
  EXPECT_EQ(run_suite(), first_report);
  run_shell("echo 'new,a new post,normal,\"[0, 0, 0]\"' >> data/test.csv");
  EXPECT_EQ(count_pending_steps(), 2U);
  edit_json("out/steps/models/one/seed-1.json", [](Json& record) { record["build"] = "another"; });
  EXPECT_EQ(count_pending_steps(), 5U);
  EXPECT_EQ(count_pending_steps("--any-build"), 2U);
}

TEST_F(SuiteTest, ResumesKilledSuiteToSameMetrics) {
  edit_json("suite.json", [](Json& suite) { suite["settings"].update({{"epochs", 4}, {"checkpoint-minutes", 0}}); });
  const Json uninterrupted_report =
      Json::parse(run_expecting_success("eval --suite suite.json --out whole --json").out);
  run_shell(std::string("\"$xmutest\" ") + kRunSuiteCommand +
            "&\nuntil [ -s out/models/two/seed-1/.xmutest-partial/stage2/checkpoint.safetensors ] || ! kill -0 $!; do "
            "sleep 0.002; done\n"
            "kill -KILL $!; wait");
  const ProcessResult result = run_expecting_success(std::string(kRunSuiteCommand) + "--json");
  EXPECT_THAT(result.err, AllOf(HasSubstr("3 finished before"), HasSubstr("resuming after step")));
  EXPECT_EQ(Json::parse(result.out)["tables"], uninterrupted_report["tables"]);
}

TEST_F(SuiteTest, RowIsMeanAndDeviationOfSingleRunsOverSeeds) {
  edit_json("suite.json", [](Json& suite) {
    suite["seeds"] = {1, 2};
    suite["rows"]["Second"]["harmful-only"] = true;
  });
  const Json second_row = find_row(run_suite("--precision fp32")["tables"][0], "Second");
  std::vector<Json> single_run_scores;
  for (const std::string seed : {"1", "2"}) {
    single_run_scores.push_back(Json::parse(
        run_expecting_success(
            "eval --json --method ngram --precision fp32 --data data/test.csv --model out/models/two/seed-" + seed)
            .out));
  }
  for (const char* key : {"macro_f1", "token_f1", "comprehensiveness"}) {
    const double first_value = single_run_scores[0][key];
    const double second_value = single_run_scores[1][key];
    EXPECT_NEAR(second_row[key], (first_value + second_value) / 2, 2e-3) << key;
    EXPECT_NEAR(second_row["deviations"][key], std::abs(first_value - second_value) / std::sqrt(2), 2e-3) << key;
  }
}

TEST_F(SuiteTest, LlmRowRequiresServerAndFailedStepDoesNotBlockOthers) {
  set_handler([](const ChatRequest& /*asked*/) { return make_error_response(401, "no"); });
  const std::string url_flag = "--set url=" + url();
  const ProcessResult failed_result = run_xmutest(kRunSuiteCommand + url_flag);
  EXPECT_EQ(failed_result.status, 1);
  EXPECT_THAT(failed_result.out, AllOf(HasSubstr("Merged (not run: a step failed)"), HasSubstr("Second  ")));
  set_handler(make_default_response);
  EXPECT_EQ(find_row(run_suite(url_flag)["tables"][0], "Merged")["coverage"], 1);
  EXPECT_EQ(find_row(run_suite()["tables"][0], "Merged")["method"], "ngram+llm");
  EXPECT_THAT(run_shell("cat out/report.* out/steps/llms/*").out, Not(HasSubstr(url())));
}

TEST_F(SuiteTest, LlmStepDependsOnServerUrlButNotItsQuery) {
  edit_json("suite.json", [](Json& suite) { suite["rows"] = {{"LLM", {{"llm", "small"}}}}; });
  const std::string url_flag = "--set url=" + url();
  run_suite(url_flag + "/first");
  EXPECT_EQ(count_pending_steps(url_flag + "/first/"), 0U);
  EXPECT_EQ(count_pending_steps(url_flag + "'/first?key=rotated'"), 0U);
  set_handler([](const ChatRequest& /*asked*/) { return Response{.body = make_completion("0").dump()}; });
  run_suite(url_flag + "'/second?key=SECRET-1234'");
  EXPECT_EQ(run_shell("grep -c '\"label\":.\\?\"harmful\"' out/llms/small.jsonl").out, "0\n");
  EXPECT_THAT(get_requests(), Not(IsEmpty()));
  EXPECT_EQ(run_shell("grep -rl SECRET out .cache").out, "");
}

// Serializing a model name that is not UTF-8 throws a JSON exception. Like c10::Error, it is no std::runtime_error.
TEST_F(SuiteTest, ExceptionOfAnyTypeFailsOnlyItsStep) {
  edit_json("suite.json", [](Json& suite) {
    suite["variables"]["name"] = "";
    suite["llms"]["small"]["llm"] = "${name}";
    suite["rows"] = {{"LLM", {{"llm", "small"}}}, {"First", {{"model", "one"}}}};
  });
  const ProcessResult result =
      run_xmutest(fmt::format("{} --json --set url={} --set name=$'\\xff'", kRunSuiteCommand, url()));
  EXPECT_EQ(result.status, 1);
  ASSERT_THAT(result.out, Not(IsEmpty())) << result.err;
  const Json table = Json::parse(result.out)["tables"][0];
  EXPECT_EQ(find_row(table, "LLM", "not run")["remark"], "not run: a step failed");
  EXPECT_TRUE(find_row(table, "First")["macro_f1"].is_number());
}

TEST_F(SuiteTest, ReportsExternalFilesAndPublishedMetrics) {
  run_shell(
      "\"$xmutest\" explain data/test.csv --model $fixtures/trained/format-1-bert --method all | tail -n +21 > "
      "theirs.jsonl");
  edit_json("suite.json", [](Json& suite) {
    suite["protocols"] = {"eraser", "xmutest"};
    suite["rows"] = {{"First", suite["rows"]["First"]}, {"Theirs", {{"file", "theirs.jsonl"}}}};
    suite["published"]["A Paper"] = {
        {"protocol", "xmutest"}, {"posts", 120}, {"rows", {{"First", {{"token_f1", 0.5}}}}}};
  });
  const Json mixed_report = run_suite();
  EXPECT_EQ(find_row(mixed_report["tables"][0], "First")["left_out"], 20);
  EXPECT_EQ(find_row(mixed_report["tables"][0], "Theirs")["token_f1"],
            find_row(mixed_report["tables"][0], "Every word", "floor")["token_f1"]);
  EXPECT_THAT(find_row(mixed_report["tables"][0], "First", "published"), IsEmpty());
  EXPECT_EQ(find_row(mixed_report["tables"][1], "First", "published")["remark"], "published, other data");
  edit_json("suite.json", [&](Json& suite) {
    suite["rows"].erase("Theirs");
    suite["published"]["A Paper"]["posts-hash"] = mixed_report["provenance"]["posts_hash"];
  });
  EXPECT_EQ(find_row(run_suite()["tables"][1], "First", "published")["remark"], "published");
}

TEST_F(SuiteTest, RejectsInvalidSuiteBeforeRunningSteps) {
  const auto get_error_for_patch = [&](const char* patch) {
    Json suite = Json::parse(patch);
    suite["extends"] = "suite.json";
    create_file("wrong.json", suite.dump());
    return run_expecting_usage_error("eval --suite wrong.json --out out");
  };
  EXPECT_THAT(get_error_for_patch(R"({"seed": 3})"), HasSubstr("Did you mean 'seeds'"));
  EXPECT_THAT(get_error_for_patch(R"({"seeds": "many"})"), HasSubstr("'seeds' cannot be"));
  EXPECT_THAT(get_error_for_patch(R"({"settings": {"epoch": 3}})"), HasSubstr("Did you mean 'epochs'"));
  EXPECT_THAT(get_error_for_patch(R"({"models": {"two": {"alpha2": 3}}})"),
              AllOf(HasSubstr("'two'"), HasSubstr("from 0 to 1")));
  EXPECT_THAT(get_error_for_patch(R"({"models": {"one": {"out": "/"}}})"), HasSubstr("sets 'out' itself"));
  EXPECT_THAT(get_error_for_patch(R"({"models": {"../up": {}}})"), HasSubstr("only letters"));
  EXPECT_THAT(get_error_for_patch(R"({"rows": {"First": {"model": "ome"}}})"), HasSubstr("Did you mean 'one'"));
  EXPECT_THAT(get_error_for_patch(R"({"rows": {"First": {"method": "lame"}}})"), HasSubstr("lime"));
  EXPECT_THAT(get_error_for_patch(R"({"rows": {"Theirs": {"file": "none.jsonl"}}})"), HasSubstr("none.jsonl"));
  EXPECT_THAT(run_expecting_usage_error(std::string(kRunSuiteCommand) + "--set uri=x"),
              HasSubstr("Did you mean 'url'"));
  EXPECT_THAT(run_expecting_usage_error(std::string(kRunSuiteCommand) + "--data encoder"), HasSubstr("data split"));
  EXPECT_FALSE(fs::exists(get_path("out/models")));
  EXPECT_THAT(run_expecting_usage_error("eval --suite suite.json --out data"), HasSubstr("did not write"));
}

}  // namespace
}  // namespace xmutest
