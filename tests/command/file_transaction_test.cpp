#include <map>
#include <ranges>

#include "support/server.h"
#include "support/support.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

/// Kills a command, or fills its disk, at seeded file operations while it replaces an earlier output in `work/`.
class AtomicOutputTest : public TempDirectoryTest {
 protected:
  /// The checksum of each file by relative path, excluding the program's hidden files.
  using Snapshot = std::map<std::string, uint64_t>;

  AtomicOutputTest() {
    create_file("work/notes.txt", "the user's");
    run_shell("head -41 $sample/train.csv > work/posts.csv");
  }

  Snapshot take_snapshot() {
    Snapshot snapshot;
    for (const auto& entry : fs::recursive_directory_iterator(get_path("work"))) {
      const std::string name = entry.path().lexically_relative(get_path("work"));
      if (entry.is_regular_file() && !name.contains(".xmutest-")) snapshot[name] = compute_hash64(read_file(entry));
    }
    return snapshot;
  }

  ProcessResult run_with_environment(const std::string& variables, const std::string& arguments) {
    return run_shell(fmt::format("cd work && {} LD_PRELOAD=${{xmutest%/*}}/tests/libfault_injector.so \"$xmutest\" {}",
                                 variables, arguments));
  }

  /// Runs the command and returns the names of its file operations.
  std::vector<std::string> trace_operations(const std::string& arguments) {
    constexpr std::string_view kPrefix = "file operation: ";
    const ProcessResult result = run_with_environment("FAULT_MODE=trace", arguments);
    EXPECT_EQ(result.status, 0) << result.err;
    std::vector<std::string> operations;
    for (const auto range : std::views::split(result.err, '\n')) {
      if (const std::string_view line(range); line.starts_with(kPrefix))
        operations.emplace_back(line.substr(kPrefix.size()));
    }
    return operations;
  }

  /// Returns `sample_count` seeded operation numbers, or all of them if there are no more. Every other one is a rename
  /// of the last commit, where old and new files could be mixed.
  static std::vector<size_t> sample_indices(const std::vector<std::string>& operations, size_t sample_count) {
    if (operations.size() <= sample_count)
      return std::views::iota(1UZ, operations.size() + 1) | std::ranges::to<std::vector>();
    std::vector<size_t> rename_indices;
    for (size_t index = 0; index < operations.size(); ++index) {
      if (operations[index] == "symlink") rename_indices.clear();
      if (operations[index] == "rename") rename_indices.push_back(index + 1);
    }
    Random random(7);
    std::vector<size_t> indices;
    while (indices.size() < sample_count) {
      indices.push_back(indices.size() % 2 == 0 ? rename_indices.at(random.next() % rename_indices.size())
                                                : 1 + random.next() % operations.size());
    }
    return indices;
  }

  void restore_old_output() {
    fs::remove_all(get_path("work"));
    fs::copy(get_path("original"), get_path("work"), fs::copy_options::recursive);
  }

  /// `work/` contains the old output, which `arguments` replaces.
  void expect_atomic_replacement(const std::string& arguments, size_t fault_count) {
    const Snapshot old_output = take_snapshot();
    run_shell("cp -a work original");
    const std::vector<std::string> operations = trace_operations(arguments);
    const Snapshot new_output = take_snapshot();
    ASSERT_NE(old_output, new_output);
    const std::vector<size_t> indices = sample_indices(operations, fault_count);
    for (const std::string mode : {"full", "kill"}) {
      for (const size_t index : indices) {
        SCOPED_TRACE(fmt::format("{} at operation {} of {}", mode, index, operations.size()));
        restore_old_output();
        const ProcessResult result =
            run_with_environment(fmt::format("FAULT_MODE={} FAULT_INDEX={}", mode, index), arguments);
        const Snapshot output = take_snapshot();
        if (mode == "kill") {
          ASSERT_EQ(result.status, 128 + 9) << result.err;
          ASSERT_THAT(output, testing::AnyOf(old_output, new_output));
        } else {
          ASSERT_EQ(output, result.status == 0 ? new_output : old_output) << result.err;
        }
      }
    }
    // A run killed inside its commit is completed by repeating it, also in a directory that was moved.
    restore_old_output();
    run_with_environment(fmt::format("FAULT_MODE=kill FAULT_INDEX={}", sample_indices(operations, 1).front()),
                         arguments);
    run_shell("mv work killed; cp -a killed work; rm -rf killed");
    ASSERT_THAT(take_snapshot(), testing::AnyOf(old_output, new_output));
    EXPECT_EQ(run_with_environment("", arguments).status, 0);
    EXPECT_EQ(take_snapshot(), new_output);
    EXPECT_EQ(run_shell("find work -type l -o -type d -empty ! -name answers -o -name '*xmutest-*' ! -name '*-files' "
                        "! -name .xmutest-suite ! -name .xmutest-training")
                  .out,
              "");
  }

  void write_old_output(const std::string& arguments) {
    ASSERT_EQ(run_with_environment("", arguments).status, 0) << arguments;
  }
};

TEST_F(AtomicOutputTest, DataSplitAtEveryOperation) {
  write_old_output("data split posts.csv --out s");
  create_file("work/s/test.xlsx", "the user's");
  expect_atomic_replacement("data split posts.csv --out s --overwrite --seed 2 --test 0", 1000);
}

TEST_F(AtomicOutputTest, DataSplitToAnotherFormat) {
  write_old_output("data split posts.csv --out s");
  expect_atomic_replacement("data split posts.csv --out s --overwrite --format xlsx", 10);
}

TEST_F(AtomicOutputTest, DataGet) {
  const std::map<std::string, std::string> files{{"/a.csv", "text,label\na,hate\nb,normal\nc,hate\n"},
                                                 {"/b.csv", "text,label\nd,hate\ne,normal\nf,hate\n"}};
  const LoopbackServer server(
      [&](const LoopbackServer::Request& request) { return LoopbackServer::Response{.body = files.at(request.path)}; });
  Json manifest;
  for (const auto& [name, content] : files) {
    manifest[name.substr(1, 1)] = {
        {"terms", ""},
        {"citation", ""},
        {"posts", {{"url", server.url() + name}, {"git_blob", compute_git_blob_hash(content)}}},
        {"rows", {{"test", {1}}}}};
  }
  write_json(get_path("work/manifest.json"), manifest);
  write_old_output("data get a --manifest manifest.json --out s");
  expect_atomic_replacement("data get b --manifest manifest.json --out s --overwrite", 10);
}

TEST_F(AtomicOutputTest, TrainWithTwoModelsOverAnotherRecipe) {
  const std::string train_command =
      "train --data posts.csv --epochs 1 --encoder $fixtures/models/bert --out m --overwrite ";
  write_old_output(train_command + "--recipe two-stage --lora");
  create_file("work/m/notes.txt", "the user's");
  expect_atomic_replacement(train_command + "--recipe ilp", 4);
}

TEST_F(AtomicOutputTest, TrainWithOneModel) {
  write_old_output("train --data posts.csv --kind svm --out m");
  expect_atomic_replacement("train --data posts.csv --kind svm --out m --overwrite --cost 5", 12);
}

TEST_F(AtomicOutputTest, CrossValidation) {
  const std::string train_command = "train --data posts.csv --kind svm --out cv --overwrite -o all.jsonl ";
  write_old_output(train_command + "--folds 3");
  create_file("work/cv/fold-3/notes.txt", "the user's");
  expect_atomic_replacement(train_command + "--folds 2 --cost 5", 3);
  EXPECT_EQ(run_shell("ls -A work/cv/fold-3").out, "notes.txt\n");
}

TEST_F(AtomicOutputTest, EvalWithReportsInSeveralDirectoriesAndAnEraserExport) {
  const std::string eval_command =
      "eval --data posts.csv --model $fixtures/trained/format-5-svm --resamples 0 -o r.json -o other/r.md --eraser e ";
  write_old_output(eval_command + "--method occlusion");
  expect_atomic_replacement(eval_command + "--method ngram -o r.html", 10);
}

TEST_F(AtomicOutputTest, CommandsWithOneOutput) {
  const std::string model = " --model $fixtures/trained/format-5-svm ";
  write_old_output("explain posts.csv --method occlusion --shard 0/1 -o shard.jsonl" + model);
  create_file("work/replies.csv", "id,reply\n1,\"{\"\"label\"\": \"\"normal\"\", \"\"words\"\": []}\"\n");
  create_file("work/one.txt", "hello\n");
  for (const std::string& command :
       {"predict posts.csv" + model, "explain posts.csv --method occlusion" + model,
        std::string("merge shard.jsonl shard.jsonl"), std::string("join posts.csv shard.jsonl"),
        std::string("consult one.txt --replies replies.csv")}) {
    SCOPED_TRACE(command);
    create_file("work/r.csv", "earlier results");
    fs::remove_all(get_path("original"));
    expect_atomic_replacement(command + " -o r.csv", 4);
  }
}

TEST_F(AtomicOutputTest, Soften) {
  make_masked_lm("bert");
  create_file("work/one.txt", "you clown\n");
  create_file("work/r.jsonl", "earlier results");
  expect_atomic_replacement("soften one.txt --model $fixtures/trained/format-5-svm --filler ../filler-bert -o r.jsonl",
                            1);
}

TEST_F(AtomicOutputTest, Demo) {
  const std::vector<std::string> operations = trace_operations("demo --out d");
  const Snapshot old_output = take_snapshot();
  // By then the first stage's model has been trained.
  const size_t index = operations.size() / 4;
  for (const char* mode : {"full", "kill"}) {
    EXPECT_NE(
        run_with_environment(fmt::format("FAULT_MODE={} FAULT_INDEX={}", mode, index), "demo --out d --seed 2").status,
        0);
    EXPECT_EQ(take_snapshot(), old_output) << mode;
  }
  EXPECT_EQ(run_shell("grep -rl xmutest-partial work/d/*").out, "");
}

TEST_F(AtomicOutputTest, SupportsFileSystemWithoutLinks) {
  const std::string train_command = "train --data posts.csv --kind svm --out m --overwrite ";
  write_old_output(train_command + "--cost 5");
  const Snapshot expected = take_snapshot();
  write_old_output(train_command);
  EXPECT_EQ(run_with_environment("FAULT_NO_LINKS=1", train_command + "--cost 5").status, 0);
  EXPECT_EQ(take_snapshot(), expected);
}

}  // namespace
}  // namespace xmutest
