#include "support/support.h"

namespace xmutest {
namespace {

class RecoveryTest : public TempDirectoryTest {
 protected:
  static constexpr const char* kTrainCommand =
      "train --recipe two-stage --encoder $fixtures/models/bert --data $sample/train.csv --epochs 2 "
      "--learning-rate 0.003 --threads 2 ";

  /// Runs the program, and sends it `signal` as soon as the shell command `condition` succeeds.
  ProcessResult run_and_signal(const std::string& arguments, const std::string& condition,
                               const std::string& signal = "KILL") {
    return run_shell(
        fmt::format("set -m\n\"$xmutest\" {} &\nuntil {} || ! kill -0 $!; do sleep 0.002; done\nkill -{} $!\nwait $!",
                    arguments, condition, signal));
  }
  /// Runs the program with a file size limit of `kilobytes`, which simulates a full disk.
  ProcessResult run_with_file_size_limit(const std::string& arguments, int kilobytes) {
    return run_shell(fmt::format("ulimit -f {}\n\"$xmutest\" {}", kilobytes, arguments));
  }
  void expect_same_models(const std::string& expected_directory, const std::string& actual_directory) {
    for (const char* file : {"model.safetensors", "stage1/model.safetensors", "stage1/xmutest.json"}) {
      EXPECT_TRUE(read_file(get_path(expected_directory) / file) == read_file(get_path(actual_directory) / file))
          << file;
    }
    EXPECT_FALSE(fs::exists(get_path(actual_directory) / ".xmutest-partial"));
  }
  void write_many_posts() {
    std::string posts = "text\n";
    for (int i = 0; i < 1500; ++i)
      posts += fmt::format("you {} are a {} clown {} and a fool {}\n", i, i % 7, i * 3, i * 11);
    create_file("posts.csv", posts);
  }
};

TEST_F(RecoveryTest, ResumesRepeatedlyKilledTrainingToSameWeights) {
  run_expecting_success(std::string(kTrainCommand) + "--out whole");
  const std::string command = std::string(kTrainCommand) + "--checkpoint-minutes 0 --out m";
  for (const char* file : {"stage1/checkpoint.safetensors", "stage1/model.safetensors", "stage1/trained.json",
                           "stage2/targets.journal", "stage2/checkpoint.safetensors"}) {
    EXPECT_EQ(run_and_signal(command, fmt::format("[ -s m/.xmutest-partial/{} ]", file)).status, 128 + 9) << file;
  }
  EXPECT_THAT(run_expecting_success(command).err,
              AllOf(HasSubstr("Stage 2: resuming after step"), Not(HasSubstr("Stage 1, epoch"))));
  expect_same_models("whole", "m");
}

TEST_F(RecoveryTest, ResumesGuidedRunKilledInEachPhaseToSameModel) {
  const std::string command =
      "train --encoder $fixtures/models/bert --data $sample/train.csv --epochs 2 --learning-rate 0.003 --threads 2 "
      "--rationale-column none --checkpoint-minutes 0 --out ";
  run_expecting_success(command + "whole");
  for (const char* file : {"stage1/model.safetensors", "stage2/targets.journal", "stage2/model.safetensors"}) {
    EXPECT_EQ(run_and_signal(command + "m", fmt::format("[ -s m/.xmutest-partial/{} ]", file)).status, 128 + 9) << file;
  }
  EXPECT_THAT(run_expecting_success(command + "m").err, HasSubstr("Training: resuming after step"));
  for (const char* file : {"model.safetensors", "heads.safetensors", "spelling.safetensors", "xmutest.json"}) {
    EXPECT_TRUE(read_file(get_path("whole") / file) == read_file(get_path("m") / file)) << file;
  }
}

TEST_F(RecoveryTest, SigintSavesCheckpointAndResumeRejectsChangedOptions) {
  // A batch size of 1 makes the second epoch long enough to receive the signal, and the test about 3,000 steps long.
  // It uses one thread: on a loaded machine, every OpenMP barrier of every step can wait for a descheduled thread.
  const std::string command =
      "train --recipe two-stage --encoder $fixtures/models/bert --data $sample/train.csv --epochs 2 "
      "--learning-rate 0.003 --threads 1 --batch-size 1 --out ";
  run_expecting_success(command + "whole");
  const ProcessResult interrupted_result =
      run_and_signal(command + "m", "[ -s m/.xmutest-partial/stage1/model.safetensors ] && sleep 0.05", "INT");
  EXPECT_EQ(interrupted_result.status, 128 + 2);
  EXPECT_THAT(interrupted_result.err, HasSubstr("The same command resumes"));
  EXPECT_THAT(run_expecting_usage_error(command + "m --seed 2"),
              AllOf(HasSubstr("--seed was 1"), HasSubstr("--overwrite")));
  EXPECT_THAT(run_expecting_usage_error(command + "m --val $sample/val.csv"), HasSubstr("validation posts changed"));
  EXPECT_THAT(run_expecting_success(command + "m").err, HasSubstr("resuming after step"));
  expect_same_models("whole", "m");
}

TEST_F(RecoveryTest, ResumesFormat1Run) {
  copy_fixture("unfinished/format-1", "m");
  const ProcessResult result = run_expecting_success(
      "train --stage 1 --encoder $fixtures/models/bert --data $fixtures/unfinished/posts.csv --epochs 300 "
      "--batch-size 2 --out m");
  EXPECT_THAT(result.err, AllOf(HasSubstr("resuming after step"), Not(HasSubstr("epoch 1 of"))));
  EXPECT_EQ(read_json_object(get_path("m/xmutest.json"))["history"][0]["epochs"].size(), 300U);
}

TEST_F(RecoveryTest, ResumesRunWithPublishedFirstStage) {
  run_expecting_success(std::string(kTrainCommand) + "--out whole");
  const std::string command = std::string(kTrainCommand) + "--out m";
  ASSERT_EQ(run_and_signal(command, "[ -s m/.xmutest-partial/stage2/targets.journal ]").status, 128 + 9);
  // Release 0.4.0 left a run that was stopped in stage 2 like this.
  run_shell("cd m; mkdir stage1; mv .xmutest-partial/stage1/* stage1; mv stage1/trained.json .xmutest-partial/stage1");
  EXPECT_THAT(run_expecting_success(command).err, Not(HasSubstr("Stage 1, epoch")));
  expect_same_models("whole", "m");
}

TEST_F(RecoveryTest, KeepsLastValidStateOnFullDiskOrNan) {
  const std::string command = std::string(kTrainCommand) + "--checkpoint-minutes 0 --out m";
  run_expecting_success(command);
  run_shell("cp -r m whole");
  run_and_signal(command + " --overwrite", "[ -s m/.xmutest-partial/stage1/checkpoint.safetensors ]");
  const auto checkpoint_kilobytes =
      static_cast<int>(fs::file_size(get_path("m/.xmutest-partial/stage1/checkpoint.safetensors")) / 1024);
  const ProcessResult disk_full_result = run_with_file_size_limit(command + " --overwrite", checkpoint_kilobytes - 1);
  EXPECT_EQ(disk_full_result.status, 1);
  EXPECT_THAT(disk_full_result.err, AllOf(HasSubstr("checkpoint.safetensors"), HasSubstr("Free some disk space")));
  EXPECT_THAT(run_expecting_success(command + " --overwrite").err, HasSubstr("resuming after step"));
  expect_same_models("whole", "m");

  // One weight, in a file without checksums, is made NaN.
  std::string weights = read_file(copy_fixture("models/bert", "nan") / "model.safetensors");
  create_file("nan/model.safetensors", weights.replace(weights.size() / 2 / 4 * 4, 4096, 4096, '\xFF'));
  const ProcessResult diverged_result = run_xmutest("train --encoder nan --data $sample/train.csv --out m --overwrite");
  EXPECT_EQ(diverged_result.status, 1);
  EXPECT_THAT(diverged_result.err, HasSubstr("NaN"));
  expect_same_models("whole", "m");
}

TEST_F(RecoveryTest, ExplainResumesAfterKillOrFullDisk) {
  write_many_posts();
  const std::string command = "explain posts.csv --model $fixtures/trained/format-1-xlmr -o ";
  run_expecting_success(command + "whole.csv");
  create_file("r.csv", "earlier");
  EXPECT_EQ(run_and_signal(command + "r.csv", "[ -s .r.csv.xmutest-partial ] && [ -s .r.csv.xmutest-journal ]").status,
            128 + 9);
  const ProcessResult disk_full_result = run_with_file_size_limit(command + "r.csv", 200);
  EXPECT_EQ(disk_full_result.status, 1);
  EXPECT_THAT(disk_full_result.err, HasSubstr("Free some disk space"));
  EXPECT_EQ(read_file(get_path("r.csv")), "earlier");
  EXPECT_THAT(run_shell("flock .r.csv.xmutest-journal \"$xmutest\" " + command + "r.csv").err,
              HasSubstr("another run"));
  EXPECT_THAT(run_expecting_success(command + "r.csv").err, HasSubstr("Resuming"));
  EXPECT_TRUE(read_file(get_path("r.csv")) == read_file(get_path("whole.csv")));
  EXPECT_EQ(run_shell("ls -A | grep xmutest-").out, "");
  EXPECT_THAT(run_shell("\"$xmutest\" " + command + "/dev/full --format jsonl").err, HasSubstr("No space left"));
}

TEST_F(RecoveryTest, IgnoresJournalOfAnotherModel) {
  write_many_posts();
  copy_fixture("trained/format-1-xlmr", "model");
  run_with_file_size_limit("explain posts.csv --model model -o r.jsonl", 200);
  edit_json("model/config.json", [](Json& config) { config["layer_norm_eps"] = 0.1; });
  EXPECT_THAT(run_expecting_success("explain posts.csv --model model -o r.jsonl").err, HasSubstr("computed again"));
  EXPECT_TRUE(read_file(get_path("r.jsonl")) == run_expecting_success("explain posts.csv --model model").out);
}

TEST_F(RecoveryTest, RejectsTruncatedOrCorruptModelWithItsPath) {
  run_expecting_success(std::string(kTrainCommand) + "--stage 1 --out m");
  const std::string weights = read_file(get_path("m/model.safetensors"));
  std::string corrupted_weights = weights;
  corrupted_weights[weights.size() - 1000] ^= 1;
  for (const std::string& bytes : {corrupted_weights, weights.substr(0, weights.size() - 1)}) {
    create_file("m/model.safetensors", bytes);
    EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model m"),
                HasSubstr("m/model.safetensors is damaged"));
  }
  EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model m --format csv -o m/config.json"),
              HasSubstr("part of the model"));
}

}  // namespace
}  // namespace xmutest
