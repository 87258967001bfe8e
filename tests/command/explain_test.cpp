#include "support/support.h"

namespace xmutest {
namespace {

class ExplainCommandTest : public TempDirectoryTest {
 protected:
  ExplainCommandTest() { copy_fixture("trained/format-1-xlmr", "model"); }

  std::vector<Json> explain_posts(const std::string& posts) {
    create_file("posts.csv", posts);
    return run_expecting_success("explain posts.csv --model model --method ngram --precision fp32").parse_json_lines();
  }
};

TEST_F(ExplainCommandTest, WritesOneRecordPerPostWithOneValuePerWord) {
  const auto records = explain_posts(
      "text\nकुत्तों को भौंकने दो\nఫోన్\u200cలో చెప్పు\nyou \u200b clown\nwell… ½ 😡 clown\ndog eat dog world\n"
      "[SEP] </s> <mask>\n\"  \"\ncafe\u0301\n");
  const std::vector<size_t> word_counts{4, 2, 3, 4, 4, 3, 0, 1};
  ASSERT_EQ(records.size(), word_counts.size());
  for (size_t i = 0; i < word_counts.size(); ++i) {
    EXPECT_EQ(records[i]["id"], std::to_string(i + 1));
    for (const char* key : {"words", "scores", "rationale", "distances"})
      EXPECT_EQ(records[i][key].size(), word_counts[i]);
  }
  EXPECT_TRUE(records[6]["label"].is_null());
  EXPECT_EQ(records[7]["text"], "cafe\u0301");
}

TEST_F(ExplainCommandTest, MatchesPredictAndIsInvariantToRowOrder) {
  const auto explanations =
      run_expecting_success("explain $sample/val.csv --model model --precision fp32").parse_json_lines();
  const auto predictions =
      run_expecting_success("predict - --model model --precision fp32 < $sample/val.csv").parse_json_lines();
  run_shell("(head -1 $sample/val.csv; tail -n +2 $sample/val.csv | tac) > reversed.csv");
  const auto reversed_records =
      run_expecting_success("explain reversed.csv --model model --precision fp32").parse_json_lines();
  ASSERT_EQ(explanations.size(), 60U);
  for (size_t i = 0; i < explanations.size(); ++i) {
    EXPECT_NEAR(explanations[i]["probabilities"]["normal"], predictions.at(i)["probabilities"]["normal"], 1e-5);
    EXPECT_FALSE(predictions[i].contains("words"));
    const std::vector<double> scores = explanations[i]["scores"];
    EXPECT_THAT(reversed_records.at(59 - i)["scores"].get<std::vector<double>>(), Pointwise(DoubleNear(1e-5), scores));
  }
}

TEST_F(ExplainCommandTest, DoesNotTruncateLongPostsOrWords) {
  std::string post;
  for (int i = 0; i < 2999; ++i) post += "the ";
  const auto records = explain_posts("text\n" + post + "clown\n" + post + "\n" + std::string(5000, 'k') + " clown\n");
  ASSERT_EQ(records.size(), 3U);
  EXPECT_EQ(records[0]["scores"].size(), 3000U);
  EXPECT_GT(records[0]["probabilities"]["offensive"], records[1]["probabilities"]["offensive"]);
  EXPECT_EQ(records[2]["scores"].size(), 2U);
}

TEST_F(ExplainCommandTest, WritesNothingOnInvalidInputAndNeverOverwritesInput) {
  create_file("posts.csv", "id,text\n1,fine\n2,\"open\n");
  create_file("out.csv", "earlier results");
  EXPECT_THAT(run_expecting_usage_error("explain posts.csv --model model -o out.csv"), HasSubstr("posts.csv, line 3"));
  EXPECT_THAT(run_expecting_usage_error("explain out.csv --model model -o ./out.csv"), HasSubstr("would be lost"));
  EXPECT_THAT(run_expecting_usage_error("explain posts.csv --model model -o out.txt"),
              HasSubstr(".jsonl, .csv, .xlsx or .html"));
  EXPECT_EQ(read_file(get_path("out.csv")), "earlier results");
}

TEST_F(ExplainCommandTest, AcceptsUnnamedClassesUntilLabelsAreRequired) {
  fs::remove(get_path("model/xmutest.json"));
  edit_json("model/config.json", [](Json& config) { config.erase("id2label"); });
  EXPECT_THAT(explain_posts("text\nyou clown\n").at(0)["label"].get<std::string>(), HasSubstr("LABEL_"));
  EXPECT_THAT(run_expecting_usage_error("eval --data $sample/val.csv --model model"), HasSubstr("--labels"));
  EXPECT_THAT(run_expecting_success("eval --data $sample/val.csv --model model --labels normal,offensive").out,
              HasSubstr("Macro-F1"));
}

TEST_F(ExplainCommandTest, RejectsUnsupportedModelConfigByName) {
  const std::string config = read_file(get_path("model/config.json"));
  const auto get_error_for_config = [&](const char* key, const Json& value) {
    create_file("model/config.json", config);
    edit_json("model/config.json", [&](Json& json) { json[key] = value; });
    return run_expecting_usage_error("predict $sample/val.csv --model model");
  };
  EXPECT_THAT(get_error_for_config("model_type", "gpt2"), HasSubstr("gpt2"));
  EXPECT_THAT(get_error_for_config("architectures", Json::array({"XLMRobertaForMaskedLM"})), HasSubstr("ForMaskedLM"));
  EXPECT_THAT(get_error_for_config("problem_type", "multi_label_classification"), HasSubstr("multi_label"));
  EXPECT_THAT(get_error_for_config("hidden_act", "relu"), HasSubstr("relu"));
  EXPECT_THAT(get_error_for_config("intermediate_size", 41), HasSubstr("model.safetensors"));
  EXPECT_THAT(get_error_for_config("num_hidden_layers", 3), HasSubstr("layer.2"));
}

class CommandLineTest : public TempDirectoryTest {};

TEST_F(CommandLineTest, RejectsInvalidArgumentsAndSuggestsClosestName) {
  EXPECT_THAT(run_expecting_usage_error("explian"), HasSubstr("'explain'?"));
  EXPECT_THAT(run_expecting_usage_error("train --data a --out b --epoch 3"), HasSubstr("'--epochs'?"));
  EXPECT_THAT(run_expecting_usage_error("train --data a --out b --epochs 0"), HasSubstr("from 1 to"));
  EXPECT_THAT(run_expecting_usage_error("train --out b"), HasSubstr("--data FILE is required"));
  EXPECT_THAT(run_expecting_usage_error("eval --data a --model b --baseline ''"), HasSubstr("empty"));
  EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model $fixtures/models/bert --device cuda:99"),
              HasSubstr("--device cpu"));
  create_file("c.json", R"({"learning-rte": 0.1})");
  EXPECT_THAT(run_expecting_usage_error("train --config c.json"), HasSubstr("'learning-rate'?"));
}

TEST_F(CommandLineTest, SubcommandHelpStartsWithExampleAndFitsTerminal) {
  for (const std::string subcommand : {"demo", "train", "predict", "explain", "consult", "merge", "join", "soften",
                                       "eval", "data check", "data split", "data get"}) {
    const std::string help = run_expecting_success(subcommand + " --help").out;
    EXPECT_THAT(help, testing::StartsWith("Example: xmutest " + subcommand));
    EXPECT_LE(std::ranges::count(help, '\n'), 24) << subcommand;
    EXPECT_THAT(run_shell("\"$xmutest\" " + subcommand + " --help-all | awk 'length > 100'").out, IsEmpty());
  }
  EXPECT_THAT(run_expecting_success("train --help-all").out, HasSubstr("--alpha2"));
  EXPECT_THAT(run_expecting_success("--version").out, AllOf(HasSubstr("LibTorch 2."), HasSubstr("auto picks")));
}

TEST_F(CommandLineTest, BashCompletesSubcommandsFlagsAndEnumValues) {
  const auto get_completions = [&](const std::string& words) {
    return run_shell(fmt::format(R"(source <("$xmutest" --completion bash); COMP_WORDS=(xmutest {})
                                COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _xmutest; echo -n "${{COMPREPLY[*]}}")",
                                 words))
        .out;
  };
  EXPECT_EQ(get_completions("ex"), "explain");
  EXPECT_EQ(get_completions("data ''"), "check get split");
  EXPECT_EQ(get_completions("data split posts.csv --te"), "--test --text-column");
  EXPECT_EQ(get_completions("train --out m --kind bi"), "bilstm bilstm-attention");
  EXPECT_EQ(get_completions("train --data ''"), "");
}

TEST_F(CommandLineTest, OptionsReferenceIsUpToDate) {
  EXPECT_EQ(run_expecting_success("--reference").out, read_file(get_source_path("docs/options.md")))
      << "Run: build/xmutest --reference > docs/options.md";
}

}  // namespace
}  // namespace xmutest
