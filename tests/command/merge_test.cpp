#include "support/chat.h"

namespace xmutest {
namespace {

class MergeCommandTest : public MockChatServerTest {
 protected:
  MergeCommandTest() {
    create_file(
        "gold.csv",
        "id,text,label,rationale,source\n1,=you big clown,hate,\"[0,1,1]\",web\n2,a vile goat,rude,\"[0,1,1]\",web\n"
        "3,nice day,normal,,chat\n");
    create_file("replies.csv", "id,reply\n1,clown\n2,I cannot do that.\n3,0\n");
    create_file(
        "ours.jsonl",
        R"({"id": 1, "text": "=you big clown", "probabilities": {"hate": 0.8, "normal": 0.1, "rude": 0.1}, "label": "hate", "method": "ngram", "scores": [0.1, 0.5, 0.9], "rationale": [0, 1, 1], "note": "x"}
{"id": 2, "text": "a vile goat", "probabilities": {"hate": 0.1, "normal": 0.2, "rude": 0.7}, "label": "rude", "method": "ngram", "scores": [0.9, 0.5, 0.1], "rationale": [1, 1, 0]}
{"id": 3, "text": "nice day", "probabilities": {"hate": 0.1, "normal": 0.8, "rude": 0.1}, "label": "normal", "method": "ngram", "scores": [0.9, 0.1], "rationale": [1, 0]}
)");
    run_expecting_success("consult gold.csv --replies replies.csv -o llm.jsonl");
  }
  Json run_eval(const std::string& file) {
    return Json::parse(run_expecting_success("eval --json --data gold.csv --explanations " + file).out);
  }
};

TEST_F(MergeCommandTest, ComputesUnionOrIntersectionAndFallsBackIfLlmFailed) {
  const ProcessResult result = run_expecting_success("merge ours.jsonl llm.jsonl");
  const std::vector<Json> union_records = result.parse_json_lines();
  EXPECT_EQ(union_records[0]["rationale"], Json({0, 1, 1}));
  EXPECT_EQ(union_records[0]["sources"], Json({"none", "ngram", "both"}));
  EXPECT_EQ(union_records[0]["agreement"], 0.5);
  EXPECT_EQ(union_records[0]["label"], "hate");
  EXPECT_EQ(union_records[0]["scores"], Json({0.1, 0.5, 0.9}));
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("2 of 3 (66.7%; 1 refused)"), HasSubstr("0.500, over the 1 posts predicted harmful")));

  const std::vector<Json> intersection_records =
      run_expecting_success("merge ours.jsonl llm.jsonl --intersection").parse_json_lines();
  EXPECT_EQ(intersection_records[0]["rationale"], Json({0, 0, 1}));
  for (const Json& refused_record : {union_records[1], intersection_records[1]}) {
    EXPECT_EQ(refused_record["rationale"], Json({1, 1, 0}));
    EXPECT_EQ(refused_record["status"], "refused");
    EXPECT_TRUE(refused_record["agreement"].is_null());
  }
  const std::vector<Json> llm_only_results = run_expecting_success("merge llm.jsonl llm.jsonl").parse_json_lines();
  EXPECT_TRUE(llm_only_results[1]["rationale"].is_null());
  EXPECT_EQ(llm_only_results[2]["agreement"], 1);
}

TEST_F(MergeCommandTest, GivesSameResultInEveryFormatAndKeepsExtraColumns) {
  run_expecting_success("merge ours.jsonl llm.jsonl -o m.jsonl");
  const std::string expected = read_file(get_path("m.jsonl"));
  for (const std::string extension : {"csv", "xlsx"}) {
    run_expecting_success("consult gold.csv --replies replies.csv -o llm." + extension);
    EXPECT_EQ(run_expecting_success("merge ours.jsonl llm." + extension).out, expected);
    run_expecting_success("merge ours.jsonl llm.jsonl -o m." + extension);
    EXPECT_EQ(run_eval("m." + extension), run_eval("m.jsonl"));
  }
  EXPECT_THAT(read_file(get_path("llm.csv")), AllOf(HasSubstr("'=you"), HasSubstr(",web")));
  EXPECT_THAT(read_file(get_path("m.csv")), HasSubstr(",note"));
}

TEST_F(MergeCommandTest, TerminalHighlightsLlmRationaleOnBenignPrediction) {
  create_file("replies.csv", "id,reply\n3,day\n");
  run_expecting_success("consult gold.csv --replies replies.csv -o llm.jsonl");
  EXPECT_THAT(run_expecting_success("merge ours.jsonl llm.jsonl --format terminal").out,
              AllOf(HasSubstr("1  hate 0.80  (LLM: failed)\n"),
                    HasSubstr("3  normal 0.80  agreement 0.00\n  _nice_ [[day]]\n")));
}

TEST_F(MergeCommandTest, RejectsInconsistentFiles) {
  const auto merge_with_record = [&](const std::string& first_record) {
    create_file("bare.jsonl",
                first_record + "\n{\"id\": 2, \"scores\": [0, 1, 2]}\n{\"id\": 3, \"rationale\": [0, 1]}\n");
    return run_xmutest("merge ours.jsonl bare.jsonl");
  };
  EXPECT_EQ(merge_with_record(R"({"id": 1, "rationale": [1, 0, 0]})").parse_json_lines().at(1)["sources"],
            Json({"first", "both", "second"}));
  EXPECT_EQ(run_expecting_success("merge bare.jsonl bare.jsonl").parse_json_lines().at(1)["rationale"],
            Json({0, 1, 1}));
  EXPECT_THAT(merge_with_record(R"({"id": 1, "rationale": [1, 0]})").err, HasSubstr("has 2 values"));
  EXPECT_THAT(merge_with_record(R"({"id": 1, "words": ["a", "b", "c"], "rationale": [1, 0, 0]})").err,
              HasSubstr("is the post 'a b c'"));
  EXPECT_THAT(merge_with_record(R"({"id": 7, "rationale": [1]})").err, HasSubstr("missing 1 of the 3"));
  EXPECT_THAT(merge_with_record(R"({"id": 2, "rationale": [1]})").err, HasSubstr("same id"));
  EXPECT_THAT(run_expecting_usage_error("merge ours.jsonl llm.jsonl -o llm.jsonl"), HasSubstr("would be lost"));
}

TEST_F(MergeCommandTest, EvalExcludesAndReportsUnansweredPosts) {
  const Json llm_only_results = run_eval("llm.jsonl");
  EXPECT_EQ(llm_only_results["accuracy"], 1);
  EXPECT_NEAR(llm_only_results["token_f1"], 2.0 / 3, 1e-6);
  EXPECT_NEAR(llm_only_results["coverage"], 2.0 / 3, 1e-6);
  EXPECT_EQ(llm_only_results["coverage_harmful"], 0.5);
  EXPECT_EQ(llm_only_results["statuses"]["refused"], 1);
  EXPECT_EQ(llm_only_results["scored_posts"], 1);
  EXPECT_TRUE(llm_only_results["auroc"].is_null() && llm_only_results["auprc"].is_null());
  EXPECT_THAT(run_expecting_success("eval --data gold.csv --explanations llm.jsonl").out,
              HasSubstr("2 of 3 (66.7%; 1 refused)"));

  run_expecting_success("merge ours.jsonl llm.jsonl -o m.jsonl");
  const Json merged_scores = run_eval("m.jsonl");
  EXPECT_EQ(merged_scores["scored_posts"], 2);
  EXPECT_EQ(merged_scores["token_f1"], 0.75);
  EXPECT_EQ(merged_scores["coverage"], llm_only_results["coverage"]);

  create_file("zeros.csv", "id,status,rationale\n1.0,ok,0 1 1\n2,filtered,0 0 0\n3,ok,0 0\n");
  EXPECT_EQ(run_eval("zeros.csv")["token_f1"], 1);

  create_file("gap.csv", "id,label\n1,harmful\n2,\n3,benign\n");
  EXPECT_THAT(run_expecting_usage_error("eval --data gold.csv --explanations gap.csv"),
              HasSubstr("id '2' has the label ''"));
}

TEST_F(MergeCommandTest, ConsultUrlEqualsExplainConsultAndMerge) {
  create_file("posts.csv", "id,text\n1,you are a clown\n2,\n3,what a day\n4,filter me\n");
  set_handler([](const ChatRequest& chat_request) {
    return chat_request.post == "filter me" ? make_error_response(400, "content_filter")
                                            : make_default_response(chat_request);
  });
  const std::string explain_command = "explain posts.csv --model $fixtures/trained/format-1-bert";
  run_expecting_success(explain_command + " -o a.jsonl");
  run_expecting_success(fmt::format("consult posts.csv --url {} --llm small -o b.jsonl --cache own", url()));
  EXPECT_EQ(run_expecting_success(fmt::format("{} --consult-url {} --llm small", explain_command, url())).out,
            run_expecting_success("merge a.jsonl b.jsonl").out);
  EXPECT_EQ(get_requests().size(), 6);
  EXPECT_THAT(run_expecting_usage_error(explain_command + " --llm small"), HasSubstr("--consult-url"));
}

TEST_F(MergeCommandTest, TrainingOnRationalesFileEqualsTrainingOnItsHarmfulMasks) {
  std::string labels_csv = "id,text,label\n";
  std::string annotated_csv = "id,text,label,rationale\n";
  std::string explanations_csv = "id,label,status,rationale\n";
  for (int i = 0; i < 40; ++i) {
    const std::string row =
        fmt::format("{0},{1} {0},{2}", i, i % 2 == 0 ? "clown" : "friend", i % 2 == 0 ? "hate" : "normal");
    labels_csv += row + "\n";
    annotated_csv += row + (i % 2 == 0 && i > 2 ? ",\"[1,0]\"\n" : ",\n");
    explanations_csv += fmt::format("{},{},{},1 0\n", i, i == 0 ? "normal" : "harmful", i == 2 ? "refused" : "ok");
  }
  create_file("labels.csv", labels_csv);
  create_file("marked.csv", annotated_csv);
  create_file("e.csv", explanations_csv);
  const std::string train_command = "train --stage 1 --encoder $fixtures/models/bert --epochs 1 --data ";
  EXPECT_THAT(run_expecting_success(train_command + "labels.csv --rationales e.csv --out a").err,
              HasSubstr("18 of the 20 harmful posts"));
  run_expecting_success(train_command + "marked.csv --out b");
  run_expecting_success(train_command + "labels.csv --out c");
  EXPECT_TRUE(read_file(get_path("a/model.safetensors")) == read_file(get_path("b/model.safetensors")));
  EXPECT_FALSE(read_file(get_path("a/model.safetensors")) == read_file(get_path("c/model.safetensors")));
  EXPECT_THAT(run_expecting_usage_error(train_command + "labels.csv --rationales llm.jsonl --out d"),
              HasSubstr("same posts"));
}

}  // namespace
}  // namespace xmutest
