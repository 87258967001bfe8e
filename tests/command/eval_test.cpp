#include <fmt/ranges.h>

#include <regex>

#include "support/support.h"

namespace xmutest {
namespace {

class EvalCommandTest : public TempDirectoryTest {
 protected:
  EvalCommandTest() {
    copy_fixture("trained/format-1-bert", "model");
    create_file("gold.csv",
                "id,text,label,rationale\na,you are a clown,hate,\"[0, 0, 1, 1]\"\nb,good day,normal,\"[0, 0]\"\n"
                "c,go away fool,hate,\"[0, 0, 1]\"\nd,,normal,[]\n");
  }

  Json run_eval(const std::string& arguments) {
    return Json::parse(run_expecting_success("eval --json " + arguments).out);
  }
  std::string get_eval_error(const std::string& records) {
    create_file("e.jsonl", records);
    return run_expecting_usage_error("eval --data gold.csv --explanations e.jsonl");
  }
};

TEST_F(EvalCommandTest, MatchesExternalRecordsByIdAndReportsUndefinedMetricsAsNull) {
  create_file("e.jsonl", R"({"id": "c", "rationale": [1, 0, 0]}
{"id": "b", "rationale": [1, 1]}
{"id": "a", "scores": [0.1, 0.2, 0.9, 0.8]}
)");
  const Json result = run_eval("--data gold.csv --explanations e.jsonl");
  EXPECT_EQ(result["protocol"], "eraser");
  EXPECT_EQ(result["posts"], 3);
  EXPECT_EQ(result["scored_posts"], 2);
  EXPECT_NEAR(result["token_f1"], 2.0 / 3, 1e-7);
  EXPECT_EQ(result["iou_f1_mean"], 0.5);
  EXPECT_EQ(result["rationale_words"], 1.5);
  for (const char* key : {"accuracy", "f1", "macro_f1", "auroc", "auprc", "comprehensiveness", "sufficiency"}) {
    EXPECT_TRUE(result.at(key).is_null()) << key;
  }
}

TEST_F(EvalCommandTest, RejectsMismatchedExplanations) {
  const std::string other_records =
      "{\"id\": \"b\", \"rationale\": [0, 0]}\n{\"id\": \"c\", \"rationale\": [0, 0, 1]}\n";
  EXPECT_THAT(get_eval_error(other_records), AllOf(HasSubstr("missing 1"), HasSubstr("'a'")));
  EXPECT_THAT(get_eval_error(other_records + R"({"id": "a", "rationale": [0, 1]})"),
              AllOf(HasSubstr("line 3"), HasSubstr("4 words")));
  EXPECT_THAT(get_eval_error(other_records + R"({"id": "a", "rationale": []})"), HasSubstr("0 values"));
  EXPECT_THAT(get_eval_error(other_records + R"({"id": "a", "text": "w x y z", "rationale": [0, 0, 1, 1]})"),
              HasSubstr("w x y z"));
  EXPECT_THAT(get_eval_error(other_records + other_records), HasSubstr("same id"));
}

TEST_F(EvalCommandTest, ScoresModelAndItsResultFilesEqually) {
  const std::string common_flags = " --model model --precision fp32 ";
  const Json model_scores = run_eval("--data $sample/test.csv" + common_flags);
  for (const std::string file : {"e.jsonl", "e.csv"}) {
    run_expecting_success("explain $sample/test.csv" + common_flags + "-o " + file);
    const Json file_scores = run_eval("--data $sample/test.csv" + common_flags + "--explanations " + file);
    for (const auto& [key, value] : model_scores.items()) {
      ASSERT_EQ(value.is_null(),
                std::regex_match(key, std::regex("coverage.*|statuses|bias.*|top|deviations|differences")))
          << key;
      if (!value.is_number()) continue;
      EXPECT_NEAR(file_scores[key], value, 1e-3) << key;
    }
  }
}

TEST_F(EvalCommandTest, ScoresFaithfulnessWithoutRationalesOrLabels) {
  create_file("labels.csv", "text,label\nyou clown,offensive\ngood day,normal\n");
  const Json labeled_scores = run_eval("--data labels.csv --model model");
  EXPECT_EQ(labeled_scores["scored_on"], "posts labelled harmful");
  EXPECT_TRUE(labeled_scores["token_f1"].is_null());
  EXPECT_TRUE(labeled_scores["comprehensiveness"].is_number());
  create_file("bare.csv", "text\nyou clown\ngood day\n");
  const Json unlabeled_scores = run_eval("--data bare.csv --model model");
  EXPECT_EQ(unlabeled_scores["scored_on"], "posts predicted harmful");
  EXPECT_TRUE(unlabeled_scores["accuracy"].is_null());
}

TEST_F(EvalCommandTest, CountsPostsUsedInTraining) {
  const ProcessResult process_result = run_expecting_success("eval --json --data $sample/train.csv --model model");
  const Json result = Json::parse(process_result.out);
  EXPECT_EQ(result["trained_on"], 378);
  EXPECT_EQ(result["validated_on"], 42);
  EXPECT_THAT(process_result.err, HasSubstr("trained on 378 of the 420"));
  EXPECT_EQ(run_eval("--data $sample/test.csv --model model")["trained_on"], 0);
}

TEST_F(EvalCommandTest, RejectsLabelUnknownToModel) {
  EXPECT_THAT(run_expecting_usage_error("eval --data gold.csv --model model"),
              AllOf(HasSubstr("line 2"), HasSubstr("'hate'")));
}

TEST_F(EvalCommandTest, BaselineFailsOnWorseOrMissingMetric) {
  const std::string command = "eval --data $sample/val.csv --model model ";
  const std::string baseline_json = run_expecting_success(command + "--json").out;
  const auto get_exit_status = [&](const char* key, double delta, const std::string& flags = "") {
    create_file("base.json", baseline_json);
    edit_json("base.json", [&](Json& json) { json[key] = json[key].get<double>() + delta; });
    return run_xmutest(command + "--baseline base.json " + flags).status;
  };
  EXPECT_EQ(get_exit_status("macro_f1", 0), 0);
  EXPECT_EQ(get_exit_status("macro_f1", -0.02), 0);
  EXPECT_EQ(get_exit_status("macro_f1", 0.02), 3);
  EXPECT_EQ(get_exit_status("macro_f1", 0.02, "--tolerance 0.03"), 0);
  EXPECT_EQ(get_exit_status("sufficiency", -0.02), 3);
  EXPECT_EQ(get_exit_status("sufficiency", 0.02), 0);

  run_expecting_success("predict $sample/val.csv --model model -o p.jsonl");
  const ProcessResult missing_metric_result =
      run_xmutest(command + "--explanations p.jsonl --baseline base.json --tolerance 1");
  EXPECT_EQ(missing_metric_result.status, 3);
  EXPECT_THAT(missing_metric_result.err, HasSubstr("token_f1 is missing"));
  create_file("base.json", "{}");
  EXPECT_THAT(run_expecting_usage_error(command + "--baseline base.json"), HasSubstr("no figures"));
}

TEST_F(EvalCommandTest, EveryProtocolMatchesItsReferenceScorer) {
  size_t checked_count = 0;
  for (const Json& test_case : Json::parse(read_file(get_fixture_path("plausibility.json")))) {
    std::string gold;
    std::string records;
    for (size_t i = 0; i < test_case["gold"].size(); ++i) {
      const std::string text = fmt::to_string(fmt::join(std::vector<char>(test_case["gold"][i].size(), 'w'), " "));
      gold += Json{{"id", i}, {"text", text}, {"rationale", test_case["gold"][i]}}.dump() + "\n";
      records +=
          Json{{"id", i}, {"rationale", test_case["rationale"][i]}, {"scores", test_case["scores"][i]}}.dump() + "\n";
    }
    create_file("g.jsonl", gold);
    create_file("e.jsonl", records);
    for (const auto& [protocol, expected] : test_case["expected"].items()) {
      const Json result = run_eval("--data g.jsonl --explanations e.jsonl --protocol " + protocol);
      for (const auto& [key, value] : expected.items())
        EXPECT_NEAR(result[key], value, 1e-6) << test_case["name"] << protocol << key;
      checked_count += expected.size();
    }
  }
  EXPECT_EQ(checked_count, 72U);
}

TEST_F(EvalCommandTest, ComparesFilesOnCommonPostsAndAtEqualLength) {
  create_file("ours.jsonl", R"({"id": "a", "scores": [0, 1, 2, 3], "rationale": [0, 0, 1, 1]}
{"id": "b", "scores": [0, 1]}
{"id": "c", "scores": [2, 1, 0]}
)");
  create_file("theirs.csv", "id,scores,rationale\na,3 2 1 0,1 1 1 1\nb,1 0,1 1\n");
  const std::string flags = "--data gold.csv --explanations ours.jsonl --explanations theirs.csv";
  const Json rows = run_eval(flags)["tables"][0]["rows"];
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[0]["left_out"], 1);
  EXPECT_EQ(rows[0]["token_f1"], 1);
  EXPECT_EQ(rows[1]["name"], "theirs.csv");
  EXPECT_NEAR(rows[1]["differences"]["token_f1"]["value"], -1.0 / 3, 1e-7);
  EXPECT_EQ(rows[3]["name"], "Every word");
  EXPECT_EQ(rows[3]["token_f1"], rows[0]["token_f1_all_words"]);
  const Json equal_length_rows = run_eval(flags + " --top 3")["tables"][0]["rows"];
  for (const size_t row : {0U, 1U, 2U}) EXPECT_EQ(equal_length_rows[row]["rationale_words"], 3);
  EXPECT_EQ(equal_length_rows[1]["token_f1"], 0.4);
  EXPECT_THAT(run_expecting_success("eval " + flags).out,
              AllOf(HasSubstr("1 are left out"), HasSubstr("difference from ours.jsonl")));
  create_file("none.jsonl", R"({"id": "z", "scores": [1]})");
  EXPECT_THAT(run_expecting_usage_error("eval " + flags + " --explanations none.jsonl"),
              HasSubstr("none.jsonl has nothing to score"));
}

TEST_F(EvalCommandTest, ComputesSlicesAndBiasFromColumnsAndEscapesNames) {
  create_file(
      "g.csv",
      "id,text,label,Kind,target_ident\n1,a,hate,\\input{x}|<b>,women\n2,b,normal,\\input{x}|<b>,Women \n3,c,hate,="
      "SUM(A1),\n"
      "4,d,normal,=SUM(A1),\n");
  create_file("p.csv", "id,probability_hate,probability_normal\n1,0.9,0.1\n2,0.8,0.2\n3,0.7,0.3\n4,0.1,0.9\n");
  const Json result = run_eval("--data g.csv --explanations p.csv --by kind -o r.tex -o r.md -o r.csv");
  EXPECT_EQ(result["slices"]["=SUM(A1)"]["accuracy"], 1);
  EXPECT_EQ(result["slices"]["\\input{x}|<b>"]["accuracy"], 0.5);
  EXPECT_EQ(result["bias_groups"]["women"],
            Json({{"posts", 2}, {"bias_subgroup", 1}, {"bias_bpsn", 0}, {"bias_bnsp", 1}}));
  EXPECT_THAT(read_file(get_path("r.tex")), AllOf(HasSubstr("\\toprule"), Not(HasSubstr("\\input"))));
  EXPECT_THAT(read_file(get_path("r.md")), HasSubstr(R"(| \\input{x}\|&lt;b> |)"));
  EXPECT_THAT(read_file(get_path("r.csv")), HasSubstr(",'=SUM(A1),"));
  EXPECT_THAT(run_expecting_usage_error("eval --data g.csv --explanations p.csv --by sort"), HasSubstr("'Kind'"));
  EXPECT_THAT(run_expecting_usage_error("eval --data g.csv --explanations p.csv -o p.csv"), HasSubstr("would be lost"));
  EXPECT_THAT(run_expecting_usage_error("eval --data g.csv --model model -o model/config.json"),
              HasSubstr("part of the model"));
}

TEST_F(EvalCommandTest, BinaryAcceptsDifferentClassNamesInDataAndRecords) {
  create_file("g.csv", "text,label\na,rude\nb,fine\n");
  create_file("p.csv", "id,probability_hate,probability_normal,probability_offensive\n1,0.1,0.2,0.7\n2,0.1,0.8,0.1\n");
  EXPECT_EQ(run_eval("--data g.csv --explanations p.csv --binary --benign fine")["accuracy"], 1);
}

TEST_F(EvalCommandTest, EraserExportReproducesMetrics) {
  const std::string command = "--data $sample/val.csv --model model --precision fp32 --method occlusion ";
  const Json result = run_eval(command + "--removal delete --eraser out");
  EXPECT_NE(result["sufficiency"], run_eval(command)["sufficiency"]);
  double comprehensiveness = 0;
  double aopc = 0;
  const auto records = ProcessResult{.out = read_file(get_path("out/faithfulness.jsonl"))}.parse_json_lines();
  ASSERT_EQ(records.size(), result["scored_posts"]);
  for (const Json& record : records) {
    const std::string label = record["classification"];
    const auto compute_probability_drop = [&](const Json& probabilities) {
      return record["classification_scores"][label].get<double>() - probabilities[label].get<double>();
    };
    comprehensiveness += compute_probability_drop(record["comprehensiveness_classification_scores"]);
    for (const Json& thresholded_entry : record["thresholded_scores"])
      aopc += compute_probability_drop(thresholded_entry["sufficiency_classification_scores"]) / 5;
  }
  EXPECT_NEAR(result["comprehensiveness"], comprehensiveness / static_cast<double>(records.size()), 1e-7);
  EXPECT_NEAR(result["aopc_sufficiency"], aopc / static_cast<double>(records.size()), 1e-7);

  create_file(
      "e.jsonl",
      R"([{"id": "a", "rationale": [1, 0, 1, 1]}, {"id": "b", "rationale": [0, 0]}, {"id": "c", "rationale": [0, 0, 0]}])");
  run_expecting_success("eval --data gold.csv --explanations e.jsonl --eraser out");
  EXPECT_THAT(read_file(get_path("out/annotations.jsonl")),
              HasSubstr(R"("text":"a clown","docid":"a","start_token":2,"end_token":4)"));
  EXPECT_THAT(read_file(get_path("out/results.jsonl")),
              HasSubstr(R"([{"start_token":0,"end_token":1},{"start_token":2,"end_token":4}])"));
}

TEST_F(EvalCommandTest, ReadsResultsAndScoresOfEarlierRelease) {
  const std::vector<Json> expected =
      ProcessResult{.out = read_file(get_fixture_path("results/guided.jsonl"))}.parse_json_lines();
  for (const char* format : {"jsonl", "csv", "xlsx"}) {
    const std::string file = fmt::format("$fixtures/results/guided.{}", format);
    run_expecting_success(
        "eval --data $fixtures/unfinished/posts.csv --baseline $fixtures/results/scores.json --explanations " + file);
    const std::vector<Json> loaded_records =
        run_expecting_success(fmt::format("merge {0} {0}", file)).parse_json_lines();
    ASSERT_EQ(loaded_records.size(), 12U);
    for (size_t i = 0; i < loaded_records.size(); ++i) {
      for (const char* key : {"id", "text", "label", "probabilities", "scores", "rationale", "precision"})
        EXPECT_EQ(loaded_records[i].at(key), expected.at(i).at(key)) << format << " " << key;
    }
  }
}

}  // namespace
}  // namespace xmutest
