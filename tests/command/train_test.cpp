#include "support/support.h"
#include "xmutest/hub/state_dict.h"

namespace xmutest {
namespace {

class TrainCommandTest : public TempDirectoryTest {
 protected:
  /// Returns the arguments that train the fixture `encoder` for one epoch.
  static std::string make_one_epoch_command(const std::string& arguments, const std::string& encoder = "xlmr") {
    return "train --epochs 1 --encoder $fixtures/models/" + encoder + " " + arguments;
  }
  Json read_manifest(const std::string& model) { return read_json_object(get_path(model) / "xmutest.json"); }
  bool have_same_weights(const std::string& first_model, const std::string& second_model) {
    return read_file(get_path(first_model) / "model.safetensors") ==
           read_file(get_path(second_model) / "model.safetensors");
  }
};

TEST_F(TrainCommandTest, DemoReproducesRecordedScores) {
  const ProcessResult result = run_expecting_success("demo --out demo --precision fp32 --threads 1");
  EXPECT_THAT(result.out, AllOf(HasSubstr("Stage 1   Stage 2    Guided"), HasSubstr("hi-"), HasSubstr("te-")));
  EXPECT_THAT(result.err, AllOf(HasSubstr("Trained the guided model"), Not(HasSubstr("epoch"))));
  // Rounding differences between processors change the metrics of stage 1 and the guided model by under 0.001. Stage 2
  // of the tiny encoder amplifies them, to 0.07 in AUPRC and up to 0.04 in the other metrics.
  for (const std::string eval_arguments :
       {"demo/model/stage1 --method ngram --tolerance 0.02 --baseline $fixtures/demo-stage1-scores.json",
        "demo/guided --tolerance 0.02 --baseline $fixtures/demo-guided-scores.json",
        "demo/model --method ngram --tolerance 0.1 --baseline $fixtures/demo-scores.json"}) {
    EXPECT_THAT(run_expecting_success("eval --data demo/test.csv --precision fp32 --model " + eval_arguments).err,
                HasSubstr("No metric is worse"));
  }
  const Json expected = read_json_object(get_fixture_path("demo-scores.json"));
  const Json scores = read_json_object(get_path("demo/scores.json"));
  for (const char* key : {"macro_f1", "token_f1", "comprehensiveness"})
    EXPECT_NEAR(scores[key], expected[key], 0.06) << key;
  EXPECT_GT(scores["token_f1"].get<double>(), scores["token_f1_random"].get<double>() + 0.06);

  create_file("mine/train.csv", "mine");
  EXPECT_THAT(run_expecting_usage_error("demo --out mine"), HasSubstr("did not write"));
}

TEST_F(TrainCommandTest, SavesTokenizerWithoutLengthLimitInPythonCompatibleForm) {
  run_expecting_success(make_one_epoch_command("--data $sample/val.csv --stage 1 --out m", "bert"));
  EXPECT_THAT(read_file(get_fixture_path("models/bert/tokenizer_config.json")),
              HasSubstr("1000000000000000019884624838656"));
  EXPECT_THAT(read_file(get_path("m/tokenizer_config.json")), Not(HasSubstr("model_max_length")));
}

TEST_F(TrainCommandTest, RecipesMatchEquivalentTrainerOptions) {
  const std::string data_flags = "--data $sample/train.csv --threads 1 ";
  run_expecting_success(make_one_epoch_command(data_flags + "--recipe plain --out plain"));
  run_expecting_success(make_one_epoch_command(data_flags + "--stage 1 --alpha1 0 --out zero"));
  run_expecting_success(make_one_epoch_command(data_flags + "--recipe rationales --out rationales"));
  run_expecting_success(make_one_epoch_command(data_flags + "--stage 1 --out one"));
  EXPECT_TRUE(have_same_weights("plain", "zero"));
  EXPECT_TRUE(have_same_weights("rationales", "one"));
  EXPECT_FALSE(have_same_weights("plain", "one"));

  run_expecting_success(make_one_epoch_command(data_flags + "--recipe hatexplain --out hatexplain"));
  write_json(get_path("again.json"), read_manifest("hatexplain")["history"][0]["settings"]);
  run_expecting_success("train --config again.json --out again");
  EXPECT_TRUE(have_same_weights("hatexplain", "again"));
  EXPECT_EQ(read_manifest("again")["history"][0]["settings"]["batch-size"], 16);
  EXPECT_EQ(read_manifest("again")["format"], 5);
  EXPECT_THAT(
      run_expecting_usage_error(make_one_epoch_command(data_flags + "--recipe ilp --rationale-column none --out m")),
      HasSubstr("has none"));
  EXPECT_THAT(run_expecting_usage_error(make_one_epoch_command(data_flags + "--recipe ilp --stage 1 --out m")),
              HasSubstr("--recipe"));
}

TEST_F(TrainCommandTest, Stage2TargetsFileMatchesComputedTargets) {
  const std::string data_flags = "--data $sample/train.csv --val $sample/val.csv --threads 1 ";
  run_expecting_success(make_one_epoch_command(data_flags + "--stage 1 --out one"));
  run_expecting_success("explain $sample/train.csv --model one --method ngram --threads 1 -o targets.jsonl");
  run_expecting_success("train --epochs 1 --stage 2 --model one " + data_flags + "--out computed");
  run_expecting_success("train --epochs 1 --stage 2 --model one " + data_flags + "--targets targets.jsonl --out given");
  EXPECT_TRUE(have_same_weights("computed", "given"));
  run_expecting_success("explain $sample/train.csv --model one -o guided.jsonl");
  EXPECT_THAT(run_expecting_usage_error("train --stage 2 --model one " + data_flags + "--targets guided.jsonl --out m"),
              HasSubstr("--method ngram"));
}

TEST_F(TrainCommandTest, SameSeedAndThreadsGiveSameWeightsInOneOrTwoCommands) {
  const std::string data_flags = "--data $sample/train.csv --threads 2 ";
  run_expecting_success(make_one_epoch_command(data_flags + "--recipe two-stage --out both"));
  run_expecting_success(make_one_epoch_command(data_flags + "--out one --stage 1"));
  run_expecting_success("train --epochs 1 " + data_flags + "--out two --stage 2 --model one");
  run_expecting_success(make_one_epoch_command(data_flags + "--out other --stage 1 --seed 2"));
  EXPECT_TRUE(have_same_weights("both/stage1", "one"));
  EXPECT_TRUE(have_same_weights("both", "two"));
  EXPECT_FALSE(have_same_weights("one", "two"));
  EXPECT_FALSE(have_same_weights("one", "other"));
}

TEST_F(TrainCommandTest, Stage2ReusesValidationSplitAndStopsEarly) {
  run_expecting_success(make_one_epoch_command("--data $sample/train.csv --out one --stage 1"));
  run_expecting_success("train --data $sample/train.csv --out two --stage 2 --model one --seed 9 --learning-rate 0");
  EXPECT_EQ(read_manifest("two")["validated_on"], read_manifest("one")["validated_on"]);
  EXPECT_EQ(read_manifest("two")["trained_on"], read_manifest("one")["trained_on"]);
  EXPECT_EQ(read_manifest("two")["history"][1]["epochs"].size(), 3U);

  run_shell("cp $sample/val.csv val.csv");
  run_expecting_success(make_one_epoch_command("--data $sample/train.csv --val val.csv --out three --stage 1"));
  const std::string stage2_command = "train --epochs 1 --data $sample/train.csv --stage 2 --model three --out ";
  EXPECT_THAT(run_expecting_success(stage2_command + "four").err, HasSubstr("Validating on val.csv"));
  fs::remove(get_path("val.csv"));
  EXPECT_THAT(run_expecting_usage_error(stage2_command + "five"), HasSubstr("--val"));
}

TEST_F(TrainCommandTest, SavesBestEpoch) {
  run_expecting_success(
      "train --stage 1 --encoder tiny --data $sample/train.csv --val $sample/val.csv --out m --precision fp32");
  const Json stage = read_manifest("m")["history"][0];
  double best_macro_f1 = 0;
  for (const Json& epoch : stage["epochs"])
    best_macro_f1 = std::max(best_macro_f1, epoch["validation_macro_f1"].get<double>());
  const Json scores =
      Json::parse(run_expecting_success("eval --json --data $sample/val.csv --model m --precision fp32").out);
  EXPECT_NEAR(scores["macro_f1"], best_macro_f1, 1e-7);
  EXPECT_GT(best_macro_f1, 0.75);  // Chance is 0.5, and one of the 60 posts contributes 0.017.
}

TEST_F(TrainCommandTest, SavesTensorNamesShapesAndTokenizerOfTransformers) {
  for (const std::string name : {"bert", "xlmr"}) {
    create_file("three.csv", "text,label\na,normal\nb,normal\nc,spam\nd,spam\ne,hate\nf,hate\n");
    run_expecting_success(make_one_epoch_command("--stage 1 --data three.csv --out " + name, name));
    const StateDict actual = open_state_dict(get_path(name));
    const StateDict expected = open_state_dict(get_fixture_path("models/" + name));
    EXPECT_EQ(actual.size(), expected.size());
    for (const auto& [key, tensor] : expected) EXPECT_EQ(actual.at(key).shape, tensor.shape) << key;
    EXPECT_TRUE(read_file(get_path(name) / "tokenizer.json") ==
                read_file(get_fixture_path("models/" + name) / "tokenizer.json"));
    EXPECT_EQ(read_json_object(get_path(name) / "config.json")["id2label"]["2"], "spam");
  }
}

TEST_F(TrainCommandTest, OnlyTokensOfRationaleWordsAreTargets) {
  create_file("val.csv", "text,label\na fool,hate\ngood day,normal\n");
  // The zero-width space is a word with no tokens, so marking it alone marks nothing.
  const auto get_attention_loss = [&](const std::string& row) {
    create_file("posts.csv", "text,label,rationale\n" + row + "\nfine,normal,[0]\n");
    run_expecting_success(make_one_epoch_command(
        "--stage 1 --data posts.csv --val val.csv --out m --overwrite --attention scaled", "bert"));
    return read_manifest("m")["history"][0]["epochs"][0]["attention_loss"].get<double>();
  };
  EXPECT_GT(get_attention_loss("you \u200b clown,hate,0 0 1"), 0);
  EXPECT_EQ(get_attention_loss("you \u200b clown,hate,0 1 0"), 0);
}

TEST_F(TrainCommandTest, TrainsOnLabelsOnlyAndLogsBenignLabel) {
  create_file("macd.csv", "text,label\na clown,0\na fool,0\ngood day,1\nfine day,1\n");
  EXPECT_THAT(run_expecting_success(make_one_epoch_command("--data macd.csv --out a --benign 0")).err,
              AllOf(HasSubstr("no rationales"), HasSubstr("'0' as benign")));
  EXPECT_THAT(run_expecting_success(make_one_epoch_command("--data macd.csv --out b --benign 1")).err,
              HasSubstr("'1' as benign"));
  EXPECT_EQ(read_manifest("b")["benign"], "1");
  EXPECT_THAT(run_expecting_success("eval --data macd.csv --model b").err, HasSubstr("'1' as benign"));
}

TEST_F(TrainCommandTest, SplitsLongPostsIntoWindows) {
  create_file("val.csv", "text,label\na fool,hate\ngood day,normal\n");
  create_file("posts.csv", "text,label\n" + std::string(5000, 'k') + " clown,hate\nfine,normal\n");
  EXPECT_THAT(run_expecting_success(make_one_epoch_command("--data posts.csv --val val.csv --out m")).err,
              HasSubstr("read in windows: 1"));
}

TEST_F(TrainCommandTest, PresetsMatchPaperAndFlagsOverrideThem) {
  for (const auto& [preset, alpha] : std::map<std::string, double>{{"hindi", 0.7}, {"telugu", 0.6}, {"english", 0.6}}) {
    run_expecting_success(make_one_epoch_command("--stage 1 --data $sample/val.csv --weight-decay 0.5 --config " +
                                                 preset + " --out " + preset));
    const Json settings = read_manifest(preset)["history"][0]["settings"];
    EXPECT_EQ(settings["alpha2"], alpha);
    EXPECT_EQ(settings["batch-size"], 64);
    EXPECT_EQ(settings["weight-decay"], 0.5);
  }
  write_json(get_path("saved.json"), read_manifest("hindi")["history"][0]["settings"]);
  run_expecting_success("train --config saved.json --out again");
  EXPECT_TRUE(have_same_weights("hindi", "again"));
}

TEST_F(TrainCommandTest, PreservesExistingModelAndUserFiles) {
  const std::string command = "--stage 1 --data $sample/val.csv --out m ";
  run_expecting_success(make_one_epoch_command(command));
  run_shell("cp -r m before; echo mine > m/notes.txt");
  EXPECT_THAT(run_expecting_usage_error(make_one_epoch_command(command)), HasSubstr("--overwrite"));
  EXPECT_THAT(run_expecting_usage_error("train --stage 2 --data $sample/val.csv --model m --out m/. --overwrite"),
              HasSubstr("starts from"));
  EXPECT_THAT(run_expecting_usage_error(make_one_epoch_command(command + "--overwrite --val missing.csv")),
              HasSubstr("missing.csv"));
  EXPECT_THAT(run_shell("flock m \"$xmutest\" " + make_one_epoch_command(command + "--overwrite")).err,
              HasSubstr("another run"));
  EXPECT_TRUE(have_same_weights("m", "before"));

  run_expecting_success(make_one_epoch_command(command + "--overwrite", "bert"));
  EXPECT_EQ(read_file(get_path("m/notes.txt")), "mine\n");
  EXPECT_FALSE(fs::exists(get_path("m/sentencepiece.bpe.model")));
}

}  // namespace
}  // namespace xmutest
