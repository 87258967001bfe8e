#include <map>
#include <set>

#include "support/support.h"

namespace xmutest {
namespace {

class ProvenanceTest : public TempDirectoryTest {
 protected:
  Json run_eval(const std::string& arguments) {
    return Json::parse(run_expecting_success("eval --json " + arguments).out);
  }
  void run_shell_expecting_success(const std::string& command) {
    const ProcessResult result = run_shell(command);
    ASSERT_EQ(result.status, 0) << result.err;
  }
  /// Writes the records of `source_name` without the fields that version 0.4 lacked, or without `extra_key` too.
  void strip_provenance(const std::string& source_name, const std::string& target_name,
                        const std::string& extra_key = "") {
    std::string content;
    for (Json record : ProcessResult{.out = read_file(get_path(source_name))}.parse_json_lines()) {
      for (const char* key : {"harmful", "benign_labels", "model_fingerprint", "settings"}) record.erase(key);
      record.erase(extra_key);
      content += record.dump() + "\n";
    }
    create_file(target_name, content);
  }
};

TEST_F(ProvenanceTest, RecordsStoreBenignLabel) {
  for (const char* split : {"train", "test"}) {
    run_shell_expecting_success(fmt::format(
        R"(sed 's/,normal,/,1,/; s/,offensive,/,0,/; 1s/rationale/x/' "$sample"/{0}.csv > {0}.csv)", split));
  }
  run_expecting_success("train --kind svm --data train.csv --benign 1 --out model");
  const Json expected = run_eval("--data test.csv --model model --method ngram");
  for (const std::string name : {"results.jsonl", "results.csv", "results.xlsx"}) {
    run_expecting_success("explain test.csv --model model --method ngram -o " + name);
    const Json actual = run_eval("--data test.csv --explanations " + name);
    for (const char* key : {"f1", "harmful_recall", "scored_posts"})
      EXPECT_EQ(actual[key], expected[key]) << name << key;
  }
  for (const Json& record : ProcessResult{.out = read_file(get_path("results.jsonl"))}.parse_json_lines())
    EXPECT_EQ(record["harmful"], record["label"] == "0");

  const std::string explain_command = "explain test.csv --model model --method ngram ";
  for (const int shard : {0, 1})
    run_expecting_success(fmt::format("{0} --shard {1}/2 -o {1}.jsonl", explain_command, shard));
  EXPECT_EQ(run_expecting_success("join test.csv 0.jsonl 1.jsonl --format terminal").out,
            run_expecting_success(explain_command + "--format terminal").out);
  EXPECT_EQ(run_expecting_success("merge results.jsonl results.csv").parse_json_lines()[0]["benign_labels"],
            Json::array({"1"}));
  run_expecting_success(explain_command + "--benign 0 -o inverted.jsonl");
  EXPECT_THAT(run_expecting_usage_error("merge results.jsonl inverted.jsonl"), HasSubstr("same --benign"));
  EXPECT_THAT(run_expecting_usage_error("eval --data test.csv --explanations inverted.jsonl --model model"),
              HasSubstr("--benign"));
}

TEST_F(ProvenanceTest, EvalRejectsResultsOfAnotherModel) {
  run_expecting_success("train --kind svm --data \"$sample\"/train.csv --out first");
  run_expecting_success("train --kind svm --data \"$sample\"/val.csv --out second");
  run_expecting_success("explain \"$sample\"/test.csv --model first --method ngram -o results.jsonl");
  strip_provenance("results.jsonl", "old.jsonl");
  strip_provenance("results.jsonl", "foreign.jsonl", "probabilities");
  run_shell_expecting_success("cp -r first copy");
  const std::string flags = "--data \"$sample\"/test.csv --explanations ";
  for (const std::string file : {"results.jsonl", "old.jsonl"}) {
    EXPECT_THAT(run_expecting_usage_error("eval " + flags + file + " --model second"), HasSubstr("leave out --model"));
    EXPECT_TRUE(run_eval(flags + file + " --model copy")["comprehensiveness"].is_number());
  }
  EXPECT_TRUE(run_eval(flags + "foreign.jsonl --model second")["comprehensiveness"].is_number());
}

TEST_F(ProvenanceTest, EveryStoredModelHasUniqueFingerprint) {
  create_file("post.txt", "you clown\n");
  std::set<std::string> fingerprints;
  const std::array names{"1-bert", "1-xlmr", "2-ilp", "3-guided", "4-guided", "5-svm", "5-cnn", "5-bilstm"};
  for (const char* name : names) {
    const ProcessResult result =
        run_expecting_success(fmt::format("predict post.txt --model \"$fixtures\"/trained/format-{}", name));
    fingerprints.insert(result.parse_json_lines().at(0).value("model_fingerprint", ""));
  }
  EXPECT_EQ(fingerprints.size(), names.size());
}

TEST_F(ProvenanceTest, JoinRejectsShardsWithDifferentSettings) {
  create_file("posts.txt", "you clown\nnice day\n");
  const std::string explain_command = "explain posts.txt --model \"$fixtures\"/trained/format-1-bert --method random ";
  run_expecting_success(explain_command + "--precision fp32 --shard 0/2 -o 0.jsonl");
  for (const std::string flags : {"--precision fp32 --top 1", "--precision fp32 --seed 2", "--precision int8"}) {
    run_expecting_success(explain_command + flags + " --shard 1/2 -o 1.jsonl");
    EXPECT_THAT(run_expecting_usage_error("join posts.txt 0.jsonl 1.jsonl"), HasSubstr("different runs")) << flags;
  }
  run_expecting_success(explain_command + "--precision fp32 --seed 1 --threads 2 --shard 1/2 -o 1.jsonl");
  EXPECT_EQ(run_expecting_success("join posts.txt 0.jsonl 1.jsonl").parse_json_lines().size(), 2U);
}

TEST_F(ProvenanceTest, JoinRejectsRepliesOfTwoModels) {
  create_file("posts.txt", "a\nb\n");
  for (const int shard : {0, 1}) {
    create_file(fmt::format("{}.jsonl", shard), Json{{"id", shard + 1},
                                                     {"text", shard == 0 ? "a" : "b"},
                                                     {"label", "benign"},
                                                     {"rationale", {0}},
                                                     {"status", "ok"},
                                                     {"reported_llm", fmt::format("model-{}", shard)},
                                                     {"shard", fmt::format("{}/2", shard)}}
                                                    .dump());
  }
  EXPECT_THAT(run_expecting_usage_error("join posts.txt 0.jsonl 1.jsonl"), HasSubstr("'model-0', 'model-1'"));
}

TEST_F(ProvenanceTest, MatchesRenumberedResultsByText) {
  create_file("gold.csv", "id,text,label\n1,a,normal\n3,b,hate\n4,c,normal\n");
  create_file("old.jsonl", R"({"id": "1", "text": "a", "label": "normal", "rationale": [0]}
{"id": "2", "text": "b", "label": "hate", "rationale": [1]}
{"id": "3", "text": "c", "label": "normal", "rationale": [0]}
)");
  EXPECT_EQ(run_eval("--data gold.csv --explanations old.jsonl")["accuracy"], 1);
  create_file("new.csv", "id,text,rationale\n1,a,[0]\n3,b,[0]\n4,c,[0]\n");
  const auto merged_records = run_expecting_success("merge new.csv old.jsonl").parse_json_lines();
  EXPECT_EQ(merged_records.at(1)["rationale"], Json::array({1}));
  EXPECT_EQ(merged_records.at(2)["rationale"], Json::array({0}));
}

TEST_F(ProvenanceTest, KeepsInputColumnNamedHarmfulOfOldResults) {
  create_file("old.csv", "id,text,label,rationale,harmful\n1,a,normal,[0],maybe\n");
  EXPECT_THAT(run_expecting_success("merge old.csv old.csv --format csv").out,
              AllOf(HasSubstr("input_harmful"), HasSubstr(",maybe")));
}

TEST_F(ProvenanceTest, ScoresHarmBySummedProbability) {
  create_file("gold.csv", "id,text,label\n1,a,hate\n2,b,normal\n");
  create_file(
      "results.csv",
      "id,label,probability_normal,probability_hate,probability_offensive\n1,normal,.35,.33,.32\n2,normal,.8,.1,.1\n");
  const Json per_class_scores = run_eval("--data gold.csv --explanations results.csv");
  EXPECT_EQ(per_class_scores["accuracy"], 0.5);
  EXPECT_EQ(per_class_scores["harmful_recall"], 1);
  EXPECT_EQ(run_eval("--data gold.csv --explanations results.csv --binary")["accuracy"], 1);
}

TEST_F(ProvenanceTest, SoftensPostsWhoseHarmfulClassesOutweighBenignLabel) {
  // The untrained model gives its three classes similar probabilities, so the highest is below 0.5.
  copy_fixture("models/bert", "model");
  make_masked_lm("bert");
  create_file("post.txt", "you are a clown\n");
  const Json prediction = run_expecting_success("predict post.txt --model model").parse_json_lines().at(0);
  const std::string label = prediction["label"];
  ASSERT_LT(prediction["probabilities"][label], 0.5);
  const Json record = run_expecting_success("soften post.txt --model model --filler filler-bert --benign " + label)
                          .parse_json_lines()
                          .at(0);
  EXPECT_EQ(record["label"], label);
  EXPECT_EQ(record["harmful"], true);
  EXPECT_NE(record["outcome"], "unchanged");
}

TEST_F(ProvenanceTest, NeverAppliesSoftmaxToSigmoidHead) {
  copy_fixture("models/bert", "model");
  create_file("post.txt", "nice day\n");
  edit_json("model/config.json", [](Json& config) {
    config.erase("problem_type");
    config["id2label"] = {{"0", "toxic"}, {"1", "severe_toxic"}, {"2", "insult"}};
  });
  EXPECT_THAT(run_expecting_usage_error("predict post.txt --model model"), HasSubstr("--head"));
  EXPECT_THAT(run_expecting_usage_error("predict post.txt --model model --head sigmoid"), HasSubstr("not implemented"));
  EXPECT_EQ(run_expecting_success("predict post.txt --model model --head softmax").parse_json_lines().size(), 1U);
  edit_json("model/config.json", [](Json& config) { config["function_to_apply"] = "sigmoid"; });
  EXPECT_THAT(run_expecting_usage_error("predict post.txt --model model --head softmax"),
              HasSubstr("function_to_apply"));
}

using LeakageTest = TempDirectoryTest;

TEST_F(LeakageTest, TrainOmitsTrainingPostsFromValidation) {
  const std::string train_command = "train --kind svm --data \"$sample\"/train.csv --out model --val ";
  EXPECT_THAT(run_expecting_usage_error(train_command + "\"$sample\"/train.csv"),
              HasSubstr("none is left to validate on"));
  ASSERT_EQ(run_shell(R"((cat "$sample"/val.csv; sed -n 2,11p "$sample"/train.csv) > val.csv)").status, 0);
  run_expecting_success(train_command + "val.csv");
  const Json manifest = read_json_object(get_path("model/xmutest.json"));
  EXPECT_GT(manifest["validated_on"].size(), 50U);
  for (const Json& hash : manifest["validated_on"]) EXPECT_FALSE(std::ranges::contains(manifest["trained_on"], hash));
}

TEST_F(LeakageTest, CheckReportsNearDuplicatesAcrossFiles) {
  create_file("train.csv", "text\nyou clown\nnice day\n");
  create_file("test.csv", "text\n@user You clown!\nnice night\n");
  const Json report = Json::parse(run_expecting_success("data check --json train.csv test.csv").out);
  EXPECT_EQ(report["files"][1]["problems"]["overlap_with_1"]["count"], 1);
}

TEST_F(LeakageTest, SplitKeepsNearDuplicatesTogether) {
  std::string content = "id,text,label\n";
  for (int i = 0; i < 40; ++i) {
    content += fmt::format("{0},post {0},hate\n{0},@user{0} Post {0}!!,hate\n{0},post {0} https://t.co/{0},hate\n", i);
  }
  create_file("posts.csv", content);
  run_expecting_success("data split posts.csv --out split --format jsonl --val 0.3 --test 0.3");
  std::map<std::string, std::set<std::string>> splits_by_id;
  for (const Json& record : run_shell("cat split/*.jsonl").parse_json_lines())
    splits_by_id[record["id"]].insert(record["xmutest_split"].get<std::string>());
  EXPECT_EQ(splits_by_id.size(), 40U);
  for (const auto& [id, splits] : splits_by_id) EXPECT_EQ(splits.size(), 1U) << id;
}

}  // namespace
}  // namespace xmutest
