#include <cmath>

#include "support/support.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

class ClassifierTypeTest : public TempDirectoryTest {
 protected:
  static std::string make_train_command(const std::string& arguments) {
    return "train --data $sample/train.csv --val $sample/val.csv --threads 1 " + arguments;
  }

  /// The relative tolerance is 1e-4 for each probability.
  void expect_matches_reference(const std::string& model, const std::string& reference_path) {
    const Json cases = read_json_object(get_fixture_path(reference_path))["cases"];
    create_file("posts.json", cases.dump());
    const auto records =
        run_expecting_success("predict posts.json --precision fp32 --model $fixtures/" + model).parse_json_lines();
    ASSERT_EQ(records.size(), 10U) << model;
    for (size_t i = 0; i < records.size(); ++i) {
      for (size_t label = 0; const Json& actual : records[i]["probabilities"]) {
        const double expected = cases[i]["probabilities"][label++];
        EXPECT_NEAR(actual, expected, 1e-4 * expected + 1e-7) << model << " " << i;
      }
    }
  }
};

TEST_F(ClassifierTypeTest, LlamaAndMistralMatchTransformers) {
  for (const std::string name : {"llama", "mistral"})
    expect_matches_reference("models/" + name, "references/" + name + ".json");
}

TEST_F(ClassifierTypeTest, EveryFormat5ModelMatchesPython) {
  for (const std::string name : {"svm", "cnn", "bilstm", "bilstm-attention", "lstm-stack", "attention-head",
                                 "attention-forest", "lora", "qlora"}) {
    expect_matches_reference("trained/format-5-" + name, "trained/format-5-" + name + ".json");
  }
}

// The sample is too small for these classifier types: scikit-learn's SVM, too, stays near chance on it. The forest's
// frozen encoder is a trained one, since the features of a random one do not separate the keyword.
TEST_F(ClassifierTypeTest, EveryTypeLearnsKeywordAndSupportsExplainAndEval) {
  const std::array words{"you", "bus", "late", "this", "again", "very", "and", "day"};
  for (const auto& [file, post_count] : {std::pair{"train.csv", 200}, {"test.csv", 30}}) {
    Random random(static_cast<uint64_t>(post_count));
    std::string posts = "text,label\n";
    for (int post = 0; post < post_count; ++post) {
      for (int word = 0; word < 5; ++word)
        posts += fmt::format("{} ", post % 2 == 0 && word == post % 5 ? "clown" : words[random.next() % words.size()]);
      posts += post % 2 == 0 ? ",hate\n" : ",normal\n";
    }
    create_file(file, posts);
  }
  for (const std::string classifier_type :
       {"svm", "cnn", "bilstm", "bilstm-attention", "lstm-stack", "attention-head --encoder tiny",
        "attention-forest --encoder $fixtures/trained/format-4-guided",
        "decoder --qlora --learning-rate 0.002 --encoder $fixtures/models/llama --hypothesis '{post} ?'"}) {
    run_expecting_success("train --data train.csv --batch-size 8 --epochs 4 --overwrite --out m --kind " +
                          classifier_type);
    for (const std::string method : {"guided", "occlusion"}) {
      const Json scores = Json::parse(
          run_expecting_success("eval --json --resamples 0 --data test.csv --model m --method " + method).out);
      EXPECT_GT(scores["macro_f1"], 0.9) << classifier_type;
      EXPECT_GT(scores["comprehensiveness"], 0.2) << classifier_type << " " << method;
    }
    EXPECT_THAT(run_expecting_usage_error("explain $sample/val.csv --model m --method gradients"),
                HasSubstr("does not allow"));
  }
}

TEST_F(ClassifierTypeTest, ResumesKilledRunToSameWeights) {
  const std::map<std::string, std::string> weights_file_by_type{
      {"bilstm", "model.safetensors"},
      {"attention-forest --encoder $fixtures/models/bert", "forest.safetensors"},
      {"decoder --recompute --encoder $fixtures/models/mistral", "adapter_model.safetensors"}};
  for (const auto& [classifier_type, file] : weights_file_by_type) {
    const std::string command =
        make_train_command("--precision fp32 --epochs 2 --checkpoint-minutes 0 --overwrite --kind " + classifier_type);
    run_expecting_success(command + " --out whole");
    const ProcessResult killed_result = run_shell(
        fmt::format("\"$xmutest\" {} --out m &\nuntil [ -s m/.xmutest-partial/stage1/checkpoint.safetensors ] || "
                    "! kill -0 $!; do :; "
                    "done\nkill -KILL $!\nwait $!",
                    command));
    ASSERT_EQ(killed_result.status, 128 + 9) << classifier_type;
    EXPECT_THAT(run_expecting_success(command + " --out m").err, HasSubstr("resuming after step"));
    EXPECT_TRUE(read_file(get_path("whole") / file) == read_file(get_path("m") / file)) << classifier_type;
  }
}

TEST_F(ClassifierTypeTest, MergesEncoderAdaptersIntoValidatedModel) {
  for (const std::string architecture : {"bert", "albert"}) {
    run_expecting_success(make_train_command(
        "--lora --epochs 2 --learning-rate 0.003 --precision fp32 --overwrite --out m --encoder $fixtures/models/" +
        architecture));
    EXPECT_TRUE(fs::exists(get_path("m/adapter/adapter_model.safetensors")));
    const Json history = read_json_object(get_path("m/xmutest.json"))["history"][0];
    const auto predictions =
        run_expecting_success("predict $sample/val.csv --model m --precision fp32").parse_json_lines();
    double loss = 0;
    for (size_t i = 0; const Post& post : read_corpus(get_source_path("data/sample/val.csv"), {}).posts)
      loss -= std::log(predictions.at(i++)["probabilities"][post.label].get<double>()) / 60;
    EXPECT_NEAR(loss, history["epochs"][history["best_epoch"].get<size_t>() - 1]["validation_loss"], 1e-4);
    run_expecting_success("explain $sample/val.csv --model m --method gradients --steps 2");
  }
  run_expecting_success(make_train_command("--kind svm --overwrite --out m"));
  EXPECT_FALSE(fs::exists(get_path("m/adapter/adapter_model.safetensors")));
}

TEST_F(ClassifierTypeTest, RejectsMovedOrModifiedBaseModel) {
  copy_fixture("models/bert", "base");
  run_expecting_success(make_train_command("--kind attention-head --epochs 1 --encoder base --out m"));
  fs::rename(get_path("base"), get_path("moved"));
  EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model m"), HasSubstr("needs the pretrained model"));
  copy_fixture("trained/format-1-bert", "base");
  EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model m"), HasSubstr("has changed"));
  edit_json("m/xmutest.json", [](Json& json) { json["base"] = "../moved"; });
  run_expecting_success("predict $sample/val.csv --model m");
}

TEST_F(ClassifierTypeTest, RejectsIncompatibleFlags) {
  const std::map<std::string, std::string> invalid_arguments{
      {"--kind svm --recipe guided", "labels alone"},
      {"--kind decoder", "--encoder"},
      {"--kind cnn --qlora", "--kind decoder"},
      {"--kind cnn --cost 2", "--kind svm"},
      {"--lora-rank 4", "--lora"},
      {"--kind decoder --encoder $fixtures/models/bert", "Llama"},
      {"--encoder $fixtures/models/llama", "--kind decoder"},
      {"--kind decoder --encoder x --hypothesis '\"{post}\"'", "a space"},
      {"--stage 2 --model $fixtures/trained/format-5-svm", "only an encoder"}};
  for (const auto& [flags, expected_message] : invalid_arguments)
    EXPECT_THAT(run_expecting_usage_error(make_train_command("--out m " + flags)), HasSubstr(expected_message));
}

TEST_F(ClassifierTypeTest, ReducesMultiLabelCellsToDominantOrOneVsRest) {
  const fs::path file = create_file("posts.csv", "text,label\na,\"fake, Hate\"\nb,fake\nc,normal\nd,offensive;fake\n");
  const auto read_labels = [&](const ReadOptions& options) {
    std::vector<std::string> labels;
    for (const Post& post : read_corpus(file, options).posts) labels.push_back(post.label);
    return labels;
  };
  EXPECT_THAT(read_labels({.label_options = {.label_priority = "hate,offensive"}}),
              ElementsAre("hate", "fake", "normal", "offensive"));
  EXPECT_THAT(read_labels({.label_options = {.positive_label = "hate"}}),
              ElementsAre("hate", "not hate", "not hate", "not hate"));
  EXPECT_THAT(catch_user_error([&] { read_labels({.label_options = {.label_priority = "hate"}}); }),
              HasSubstr("offensive;fake"));
}

class CrossValidationTest : public TempDirectoryTest {};

TEST_F(CrossValidationTest, ReportsMeanOverFoldsAndExplainsOutOfFold) {
  const std::string command =
      "train --kind svm --data $sample/train.csv --folds 3 --method ngram -o all.jsonl --out cv";
  EXPECT_THAT(run_expecting_success(command).out, AllOf(HasSubstr("±"), HasSubstr("3 stratified folds")));
  std::map<std::string, Json> scores_by_text;
  double comprehensiveness_sum = 0;
  for (const std::string fold : {"cv/fold-1", "cv/fold-2", "cv/fold-3"}) {
    const std::string model = " --method ngram --model " + fold + "/models/model/seed-1";
    const Json scores =
        Json::parse(run_expecting_success("eval --json --data " + fold + "/data/test.jsonl" + model).out);
    EXPECT_EQ(scores["trained_on"], 0);
    comprehensiveness_sum += scores["comprehensiveness"].get<double>();
    for (const Json& record : run_expecting_success("explain " + fold + "/data/test.jsonl" + model).parse_json_lines())
      scores_by_text[record["text"]] = record["scores"];
  }
  EXPECT_NEAR(read_json_object(get_path("cv/report.json"))["tables"][0]["rows"][0]["comprehensiveness"],
              comprehensiveness_sum / 3, 1e-6);
  const auto records = run_shell("cat all.jsonl").parse_json_lines();
  ASSERT_EQ(records.size(), 420U);
  for (const Json& record : records) EXPECT_EQ(record["scores"], scores_by_text.at(record["text"]));
  run_expecting_success("eval --data $sample/train.csv --explanations all.jsonl");
  EXPECT_THAT(run_expecting_success(command).err, HasSubstr("Steps: 0 to run"));
  EXPECT_THAT(run_expecting_usage_error(command + " --cost 3"), HasSubstr("--overwrite"));
}

TEST_F(CrossValidationTest, SuiteResplitsAllFiles) {
  create_file("suite.json", R"({"data": "sample", "resplits": 2, "test-share": 0.25, "models": {"svm": {"kind": "svm"}},
                          "rows": {"SVM": {"model": "svm"}}})");
  EXPECT_THAT(run_expecting_success("eval --suite suite.json --out out").out, HasSubstr("2 random splits"));
  EXPECT_NEAR(read_json_object(get_path("out/report.json"))["tables"][0]["rows"][0]["posts"], 300, 4);
  EXPECT_NE(read_file(get_path("out/split-1/data/test.jsonl")), read_file(get_path("out/split-2/data/test.jsonl")));
  EXPECT_THAT(run_expecting_usage_error("train --data $sample/val.csv --out m --resplits 2 -o all.csv"),
              HasSubstr("--folds"));
  EXPECT_THAT(run_expecting_usage_error("train --data $sample/val.csv --out m --resplits 2 --folds 2"),
              HasSubstr("Choose one"));
}

}  // namespace
}  // namespace xmutest
