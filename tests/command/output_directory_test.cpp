#include "support/support.h"

namespace xmutest {
namespace {

class OutputDirectoryTest : public TempDirectoryTest {
 protected:
  static constexpr const char* kSplitCommand = "data split posts.csv --out s --overwrite ";
  static constexpr const char* kTrainCommand = "train --data posts.csv --out m --overwrite ";
  static constexpr const char* kEvalCommand = "eval --data gold.csv --explanations e.jsonl ";

  OutputDirectoryTest() {
    run_shell("head -41 $sample/train.csv > posts.csv");
    create_file("gold.csv",
                "id,text,label,rationale\na,you clown,hate,0 1\nb,you fool,hate,0 1\nc,fine day,normal,0 0\n");
    create_file("e.jsonl", R"([{"id": "a", "rationale": [0, 0]}, {"id": "b", "rationale": [0, 1]},)"
                           R"({"id": "c", "rationale": [0, 0]}])");
  }

  std::string list_directory(const std::string& name) {
    return run_shell("LC_ALL=C ls " + name + " | xargs echo -n").out;
  }
  void run_with_arguments(const std::string& command, const std::string& arguments) {
    run_expecting_success(command + arguments);
  }
  /// The command must be refused with `message`, and leave `file` as it is.
  void expect_file_preserved(const std::string& file, const std::string& command, const std::string& arguments,
                             const std::string& message) {
    const std::string content = read_file(get_path(file));
    EXPECT_THAT(run_expecting_usage_error(command + arguments), AllOf(HasSubstr(file), HasSubstr(message)));
    EXPECT_TRUE(fs::exists(get_path(file)) && read_file(get_path(file)) == content) << file;
  }
};

TEST_F(OutputDirectoryTest, SplitDeletesOnlyFilesThatItWrote) {
  run_expecting_success(kSplitCommand);
  create_file("s/test.xlsx", "the user's");
  run_with_arguments(kSplitCommand, "--test 0");
  EXPECT_EQ(list_directory("s"), "test.xlsx train.csv val.csv");
  expect_file_preserved("s/test.xlsx", kSplitCommand, "--format xlsx", "never replaced");
  run_shell("echo '99,annotated later,normal' >> s/val.csv");
  expect_file_preserved("s/val.csv", kSplitCommand, "", "never replaced");
  run_with_arguments(kSplitCommand, "--format jsonl");
  EXPECT_EQ(list_directory("s"), "test.jsonl test.xlsx train.jsonl val.csv val.jsonl");
}

TEST_F(OutputDirectoryTest, SplitWithoutManifestIsRecognizedBySplitColumn) {
  run_with_arguments(kSplitCommand, "--format xlsx");
  run_shell("rm -f s/.xmutest-*; cp posts.csv s/test.csv");
  run_with_arguments(kSplitCommand, "--format jsonl --test 0");
  EXPECT_EQ(list_directory("s"), "test.csv train.jsonl val.jsonl");
}

TEST_F(OutputDirectoryTest, KeepsOldSplitIfWorkbookExceedsFileSizeLimit) {
  run_expecting_success(kSplitCommand);
  EXPECT_EQ(run_shell(std::string("ulimit -f 1; \"$xmutest\" ") + kSplitCommand + "--format xlsx").status, 1);
  EXPECT_EQ(list_directory("s"), "test.csv train.csv val.csv");
}

TEST_F(OutputDirectoryTest, TrainingNeverReplacesUserFile) {
  run_with_arguments(kTrainCommand, "--kind svm");
  create_file("m/vocab.txt", "the user's");
  expect_file_preserved("m/vocab.txt", kTrainCommand, "--kind svm", "never replaced");
  run_shell("rm -f m/.xmutest-*");
  expect_file_preserved("m/vocab.txt", kTrainCommand, "--kind svm", "never replaced");

  fs::remove_all(get_path("m"));
  create_file("m/config.json", R"({"kind": "svm"})");
  expect_file_preserved("m/config.json", kTrainCommand, "--config m/config.json", "never replaced");
}

TEST_F(OutputDirectoryTest, DeletesSubdirectoriesOfReplacedModel) {
  copy_fixture("trained/format-2-ilp", "m");
  run_with_arguments(kTrainCommand, "--epochs 1 --encoder $fixtures/models/bert --lora --rationale-column none");
  EXPECT_FALSE(fs::exists(get_path("m/tagger")));
  ASSERT_TRUE(fs::exists(get_path("m/teacher/adapter")));
  create_file("m/teacher/notes.txt", "the user's");
  run_expecting_success("train --data posts.csv --kind svm --out m/stage1");
  run_with_arguments(kTrainCommand, "--kind svm");
  EXPECT_EQ(list_directory("m"), "config.json model.safetensors stage1 teacher xmutest.json");
  EXPECT_EQ(run_shell("ls -A m/teacher").out, "notes.txt\n");
}

TEST_F(OutputDirectoryTest, KeepsInitialModel) {
  run_with_arguments(kTrainCommand, "--epochs 1 --encoder $fixtures/models/bert --recipe two-stage");
  EXPECT_EQ(read_json_object(get_path("m/xmutest.json"))["history"][1]["settings"]["model"], "m/stage1");
  run_with_arguments(kTrainCommand, "--epochs 1 --stage 2 --model m/stage1");
  EXPECT_TRUE(fs::exists(get_path("m/stage1/model.safetensors")));
}

TEST_F(OutputDirectoryTest, ReplacesSymlinksWithoutFollowingThem) {
  run_expecting_success("train --data posts.csv --kind svm --out original");
  const std::string weights = read_file(get_path("original/model.safetensors"));
  run_shell("cp -rs $PWD/original m");
  run_with_arguments(kTrainCommand, "--kind svm --cost 9");
  EXPECT_TRUE(read_file(get_path("original/model.safetensors")) == weights);
  EXPECT_FALSE(fs::is_symlink(get_path("m/model.safetensors")));
}

TEST_F(OutputDirectoryTest, NeverOverwritesInput) {
  create_file("c.json", "{}");
  expect_file_preserved("c.json", kEvalCommand, "--config c.json -o c.json", "would be lost");
  expect_file_preserved("c.json", "merge e.jsonl e.jsonl ", "--config c.json --format jsonl -o c.json",
                        "would be lost");
  create_file("out/results.jsonl", "{}");
  expect_file_preserved("out/results.jsonl", kEvalCommand, "--config out/results.jsonl --eraser out", "would be lost");
  create_file("suite.json", R"({"rows": {"Theirs": {"file": "c.json"}}})");
  expect_file_preserved("c.json", "eval --suite suite.json ", "--data $sample --out runs -o c.json", "would be lost");
  create_file("cv/report.json", "{}");
  create_file("cv/.xmutest-suite", "");
  expect_file_preserved("cv/report.json", "train --data posts.csv --kind svm --folds 2 --out cv --overwrite ",
                        "--config cv/report.json", "would be lost");
}

TEST_F(OutputDirectoryTest, NeverOverwritesReadOnlyFile) {
  run_expecting_success(kSplitCommand);
  run_with_arguments(kTrainCommand, "--kind svm");
  create_file("r.json", "earlier");
  run_shell("chmod a-w r.json s/test.csv m/model.safetensors");
  expect_file_preserved("r.json", kEvalCommand, "-o r.md -o r.json", "read-only");
  EXPECT_FALSE(fs::exists(get_path("r.md")));
  expect_file_preserved("r.json", "predict posts.csv --model m ", "--format jsonl -o r.json", "read-only");
  expect_file_preserved("s/test.csv", kSplitCommand, "--test 0", "read-only");
  expect_file_preserved("m/model.safetensors", kTrainCommand, "--kind svm --cost 9", "read-only");
}

TEST_F(OutputDirectoryTest, ReportPreservesSymlinkAndPermissions) {
  fs::permissions(create_file("private", "earlier"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private", get_path("r.json"));
  run_with_arguments(kEvalCommand, "-o r.json -o r.md");
  EXPECT_TRUE(read_json_object(get_path("private")).contains("tables"));
  EXPECT_EQ(fs::status(get_path("private")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(OutputDirectoryTest, EraserExportReplacesOnlyEarlierExport) {
  create_file("mine/docs.jsonl", "the user's");
  expect_file_preserved("mine/docs.jsonl", kEvalCommand, "--eraser mine", "never replaced");
  run_with_arguments(kEvalCommand, "--eraser out");
  run_with_arguments(kEvalCommand, "--eraser out");
  run_shell("rm -f out/.xmutest-*");
  run_with_arguments(kEvalCommand, "--eraser out");
}

TEST_F(OutputDirectoryTest, EraserExportStartsWithNonEmptyRationale) {
  run_with_arguments(kEvalCommand, "--eraser out");
  const std::vector<Json> results = run_shell("cat out/results.jsonl").parse_json_lines();
  const std::vector<Json> annotations = run_shell("cat out/annotations.jsonl").parse_json_lines();
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(results[0]["rationales"][0]["hard_rationale_predictions"].dump(), R"([{"start_token":1,"end_token":2}])");
  for (const std::vector<Json>* lines : {&results, &annotations}) {
    EXPECT_EQ(lines->at(0)["annotation_id"], "b");
    EXPECT_EQ(lines->at(1)["annotation_id"], "a");
  }
}

class InheritedHashesTest : public TempDirectoryTest {
 protected:
  InheritedHashesTest() {
    run_shell("head -61 $sample/train.csv > first.csv; (head -1 first.csv; tail -40 $sample/train.csv) > second.csv");
    run_expecting_success(
        "train --recipe plain --epochs 1 --encoder $fixtures/models/bert --data first.csv --out parent");
  }

  Json read_hashes(const std::string& model, const char* key) {
    return read_json_object(get_path(model) / "xmutest.json")[key];
  }
};

TEST_F(InheritedHashesTest, ModelInheritsPostHashesOfParent) {
  for (const std::string arguments :
       {"--encoder parent", "--encoder parent --recipe ilp", "--encoder parent --recipe two-stage",
        "--encoder parent --kind attention-head", "--stage 2 --model parent"}) {
    run_expecting_success("train --epochs 1 --data second.csv --out child --overwrite " + arguments);
    for (const char* key : {"trained_on", "validated_on"})
      EXPECT_THAT(read_hashes("child", key), testing::IsSupersetOf(read_hashes("parent", key))) << arguments;
  }
  const Json scores =
      Json::parse(run_expecting_success("eval --json --resamples 0 --data first.csv --model child").out);
  EXPECT_EQ(scores["trained_on"], read_hashes("parent", "trained_on").size());
}

TEST_F(InheritedHashesTest, ExcludesParentTrainingPostsFromValidation) {
  run_expecting_success("train --recipe plain --epochs 1 --data first.csv --encoder parent --seed 2 --out child");
  EXPECT_EQ(read_hashes("child", "validated_on"), read_hashes("parent", "validated_on"));
  EXPECT_EQ(read_hashes("child", "trained_on"), read_hashes("parent", "trained_on"));
}

}  // namespace
}  // namespace xmutest
