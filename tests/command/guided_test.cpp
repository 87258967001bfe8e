#include <cmath>

#include "support/support.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/metrics/averages.h"

namespace xmutest {
namespace {

class GuidedRecipeTest : public TempDirectoryTest {
 protected:
  static std::string make_train_command(const std::string& arguments) {
    return "train --data $sample/train.csv --val $sample/val.csv --precision fp32 --threads 1 " + arguments;
  }
  static std::string make_one_epoch_command(const std::string& arguments) {
    return make_train_command("--epochs 1 --encoder $fixtures/models/bert " + arguments);
  }
  Json read_manifest(const std::string& model) { return read_json_object(get_path(model) / "xmutest.json"); }
  Json run_eval(const std::string& arguments) {
    return Json::parse(run_expecting_success("eval --json --resamples 0 --precision fp32 " + arguments).out);
  }
  std::string read_weights(const std::string& model) { return read_file(get_path(model) / "model.safetensors"); }
};

TEST_F(GuidedRecipeTest, OutperformsNgramsAndSavesCalibratedModel) {
  run_expecting_success(make_train_command("--encoder tiny --out m"));
  const Json guided_scores = run_eval("--data $sample/test.csv --model m");
  const Json ngram_scores = run_eval("--data $sample/test.csv --model m --method ngram");
  EXPECT_GT(guided_scores["token_f1_mean"].get<double>(), ngram_scores["token_f1_mean"].get<double>() + 0.1);
  EXPECT_GT(guided_scores["comprehensiveness"], 0.4);
  EXPECT_FALSE(fs::exists(get_path("m/teacher")));

  const Json history = read_manifest("m")["history"][0];
  const auto predictions =
      run_expecting_success("predict $sample/val.csv --model m --precision fp32").parse_json_lines();
  double loss = 0;
  for (size_t i = 0; const Post& post : read_corpus(get_source_path("data/sample/val.csv"), {}).posts)
    loss -= std::log(predictions.at(i++)["probabilities"][post.label].get<double>()) / 60;
  EXPECT_NEAR(loss, history["epochs"][history["best_epoch"].get<size_t>() - 1]["validation_loss"], 1e-4);
}

TEST_F(GuidedRecipeTest, EachOptionChangesWeightsAndSavedSettingsReproduceThem) {
  run_expecting_success(make_one_epoch_command("--out m"));
  write_json(get_path("again.json"), read_manifest("m")["history"][0]["settings"]);
  run_expecting_success("train --config again.json --out again");
  EXPECT_TRUE(read_weights("m") == read_weights("again"));
  for (const std::string ablation_flag : {"--copies 0", "--layer-decay 1", "--no-calibration", "--lambda 0"}) {
    run_expecting_success(make_one_epoch_command("--overwrite --out other " + ablation_flag));
    EXPECT_FALSE(read_weights("m") == read_weights("other")) << ablation_flag;
  }
  EXPECT_THAT(run_expecting_usage_error(make_one_epoch_command("--recipe guided --stage 1 --out other")),
              HasSubstr("--recipe"));
  EXPECT_THAT(run_expecting_usage_error("train --data a --out b --stage 1 --copies 1"), HasSubstr("--recipe guided"));
  EXPECT_THAT(run_expecting_usage_error("train --data a --out b --alpha2 0.7"), HasSubstr("--recipe two-stage"));
}

TEST_F(GuidedRecipeTest, KeepsDefaultLengthWithFewValidationRationales) {
  create_file("few.csv", "text,label,rationale\nyou are a clown,offensive,clown\nwhat a match,normal,\n");
  EXPECT_THAT(run_expecting_success("train --encoder tiny --epochs 1 --data $sample/val.csv --val few.csv --out m").err,
              HasSubstr("takes 20 harmful validation posts with one, and there are 1."));
  EXPECT_EQ(read_manifest("m")["selection"]["length"], 0.5);
}

TEST_F(GuidedRecipeTest, TrainsTeacherIfRationalesAreMissing) {
  EXPECT_THAT(run_expecting_success(make_one_epoch_command("--rationale-column none --out m")).err,
              HasSubstr("has no rationales"));
  EXPECT_EQ(read_manifest("m/teacher")["format"], 5);
  EXPECT_EQ(read_manifest("m")["format"], 5);
  EXPECT_GT(read_manifest("m")["history"][0]["epochs"][0]["attention_loss"], 0);
}

TEST_F(GuidedRecipeTest, Stage2DropsStaleWordHead) {
  run_expecting_success(
      "train --stage 2 --epochs 1 --data $sample/val.csv --val $sample/test.csv --model "
      "$fixtures/trained/format-3-guided --out m");
  EXPECT_FALSE(read_manifest("m").contains("selection"));
  EXPECT_THAT(run_expecting_usage_error("explain $sample/val.csv --model m --method head"),
              HasSubstr("needs a word head"));
}

TEST_F(GuidedRecipeTest, Formats2To4MatchPyTorch) {
  for (const std::string name : {"format-2-ilp", "format-3-guided", "format-4-guided"}) {
    const Json cases = read_json_object(get_fixture_path("trained/" + name + ".json"))["cases"];
    create_file("posts.json", cases.dump());
    copy_fixture("trained/" + name, name);
    const auto records =
        run_expecting_success("explain posts.json --method head --precision fp32 --model " + name).parse_json_lines();
    ASSERT_GE(records.size(), 4U);
    ASSERT_EQ(records.size(), cases.size());
    for (size_t i = 0; i < records.size(); ++i) {
      EXPECT_THAT(records[i]["scores"].get<std::vector<double>>(),
                  Pointwise(DoubleNear(1e-4), cases[i]["head"].get<std::vector<double>>()));
      EXPECT_NEAR(records[i]["probabilities"].front(), cases[i]["answer"][0], 1e-4);
    }
  }
  EXPECT_THAT(run_expecting_usage_error("explain posts.json --model format-2-ilp --method gradients"),
              HasSubstr("does not allow"));
  EXPECT_THAT(run_expecting_usage_error("explain posts.json --model $fixtures/models/bert --method head"),
              HasSubstr("--recipe guided"));
  for (const fs::path component_path :
       {"format-2-ilp/tagger", "format-3-guided/heads.safetensors", "format-4-guided/spelling.safetensors"}) {
    fs::remove_all(get_path(component_path));
    EXPECT_THAT(run_expecting_usage_error("predict posts.json --model " + component_path.parent_path().string()),
                HasSubstr("Copy the whole directory"));
  }
}

TEST_F(GuidedRecipeTest, RecordFaithfulnessMatchesEvalAndIsNullIfBenign) {
  const std::string model = " --model $fixtures/trained/format-3-guided --method guided ";
  const std::string explain_command = "explain $sample/test.csv --precision fp32" + model;
  RunningMean comprehensiveness;
  RunningMean sufficiency;
  Json harmful_posts;
  for (const Json& record : run_expecting_success(explain_command).parse_json_lines()) {
    ASSERT_EQ(record.at("sufficiency").is_null(), record["label"] == "normal");
    if (record["label"] == "normal") continue;
    comprehensiveness.add(record["comprehensiveness"].get<double>());
    sufficiency.add(record["sufficiency"].get<double>());
    harmful_posts.push_back({{"text", record["text"]}});
  }
  create_file("harmful.json", harmful_posts.dump());
  const Json metrics = run_eval("--data harmful.json" + model);
  EXPECT_NEAR(metrics["comprehensiveness"], comprehensiveness.compute().value_or(9), 1e-5);
  EXPECT_NEAR(metrics["sufficiency"], sufficiency.compute().value_or(9), 1e-5);

  EXPECT_THAT(run_expecting_success(explain_command + "--format terminal").out,
              AllOf(HasSubstr("~nearest to harm"), HasSubstr(", sufficiency "), Not(HasSubstr("harmlessness"))));
  run_expecting_success(explain_command + "-o guided.csv");
  EXPECT_THAT(read_file(get_path("guided.csv")), HasSubstr(",comprehensiveness,sufficiency,"));
  EXPECT_THAT(run_expecting_success("merge guided.csv guided.csv --format csv").out,
              AllOf(HasSubstr("guided+guided"), Not(HasSubstr("sufficiency"))));
}

}  // namespace
}  // namespace xmutest
