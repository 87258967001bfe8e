#include "support/support.h"
#include "xmutest/data/post_reader.h"

namespace xmutest {
namespace {

class SoftenCommandTest : public TempDirectoryTest {
 protected:
  SoftenCommandTest() { make_masked_lm("bert"); }
  static std::string make_soften_command(const std::string& arguments) {
    return "soften --model $fixtures/trained/format-3-guided --filler filler-bert --precision fp32 " + arguments;
  }
};

TEST_F(SoftenCommandTest, RecordMatchesPredictOnItsRewrite) {
  for (const std::string recipe : {"search", "hcdir", "delete"}) {
    const ProcessResult result = run_expecting_success(
        make_soften_command("$sample/val.csv --judge $fixtures/trained/format-3-guided --recipe " + recipe));
    Json rewrites;
    std::vector<Json> records;
    size_t softened_count = 0;
    for (const Json& record : result.parse_json_lines()) {
      const std::string text = record["text"];
      ASSERT_EQ(record["outcome"] == "unchanged", record["label"] == "normal");
      if (record["outcome"] == "unchanged") {
        EXPECT_EQ(record["rewrite"], text);
      }
      if (recipe == "search") {
        EXPECT_EQ(record["outcome"] == "still_harmful", record["rewrite"].is_null());
      }
      if (record["outcome"] == "softened") ++softened_count;
      if (record["rewrite"].is_null() || record["rewrite"].get<std::string>().empty()) continue;
      std::vector<std::string_view> words = split_words(text);
      for (const Json& replacement : record["replaced"]) {
        EXPECT_EQ(words.at(replacement["index"]), replacement["word"].get<std::string>());
        words.at(replacement["index"]) = replacement["with"].get_ref<const std::string&>();
      }
      std::erase(words, "");
      EXPECT_EQ(words, split_words(record["rewrite"].get_ref<const std::string&>()));
      rewrites.push_back({{"text", record["rewrite"]}});
      records.push_back(record);
    }
    EXPECT_GT(softened_count, 5U) << recipe;
    EXPECT_THAT(result.err,
                AllOf(HasSubstr(fmt::format("Softened: {}.", softened_count)), HasSubstr("The judge finds")));
    create_file("rewrites.json", rewrites.dump());
    const auto predictions =
        run_expecting_success("predict rewrites.json --model $fixtures/trained/format-3-guided --precision fp32");
    for (size_t i = 0; const Json& prediction : predictions.parse_json_lines()) {
      const Json& record = records.at(i++);
      EXPECT_EQ(prediction["label"] != "normal", record["outcome"] == "still_harmful");
      EXPECT_NEAR(record["harm_after"], 1 - prediction["probabilities"]["normal"].get<double>(), 1e-5);
      EXPECT_NEAR(record["harm_judged"], record["harm_after"], 1e-5);
    }
  }
}

TEST_F(SoftenCommandTest, KeepsInputColumnsAndTextAndShowsDiffInTerminal) {
  create_file("posts.csv", "text,outcome\n\"=1+1  you are a shameless clown\nreally\",kept\n,blank\n");
  for (const std::string name : {"out.csv", "out.xlsx"}) {
    run_expecting_success(
        make_soften_command("posts.csv --threshold 0.2 -o " + name));  // A lower one deletes the formula too.
    PostReader reader(get_path(name), {.text_column = "rewrite"}, {.keep_cells = true});
    EXPECT_THAT(reader.next().value_or(Post()).text, AllOf(testing::StartsWith("=1+1  "), HasSubstr("\n")));
    EXPECT_EQ(reader.table().columns().back(), "input_outcome");
  }
  EXPECT_THAT(run_expecting_success(make_soften_command("posts.csv --format terminal")).out,
              AllOf(HasSubstr("softened: harm "), HasSubstr("[-shameless-]"), HasSubstr("2  (blank)")));
}

TEST_F(SoftenCommandTest, DefaultsToModelEncoderOrRequiresFillerFlag) {
  run_expecting_success("train --encoder filler-bert --data $sample/val.csv --epochs 1 --out m");
  EXPECT_EQ(run_expecting_success("soften $sample/val.csv --model m").parse_json_lines().size(), 60U);
  EXPECT_THAT(run_expecting_usage_error("soften $sample/val.csv --model m --filler m"),
              HasSubstr("no language-model head"));
  EXPECT_THAT(run_expecting_usage_error("soften $sample/val.csv --model m -o filler-bert/config.json --format jsonl"),
              HasSubstr("part of the model"));
  EXPECT_THAT(run_expecting_usage_error("soften $sample/val.csv --model $fixtures/models/bert"), HasSubstr("--filler"));
  fs::remove_all(get_path("filler-bert"));
  EXPECT_THAT(run_expecting_usage_error("soften $sample/val.csv --model m"), HasSubstr("--filler"));
}

}  // namespace
}  // namespace xmutest
