#include "support/support.h"

namespace xmutest {
namespace {

class ShardTest : public TempDirectoryTest {
 protected:
  ShardTest() {
    std::string posts = "text,source\n,blank\n\"=1+1  you shameless clown\nreally\",x\n";
    std::string replies = "id,reply\n";
    for (int i = 1; i <= 9; ++i) {
      posts += fmt::format("you are a {} {},site {}\n", i % 2 == 0 ? "shameless clown" : "kind friend", i, i);
      replies += fmt::format("{},{}\n", i + 1, i % 3 == 0 ? "I cannot help with that." : "[clown]");
    }
    create_file("posts.csv", posts);
    create_file("replies.csv", replies);
  }

  void run_shards(const std::string& command, int shard_count) {
    for (int i = 0; i < shard_count; ++i)
      run_expecting_success(fmt::format("{0} --shard {1}/{2} -o shard-{1}.jsonl", command, i, shard_count));
  }

  static constexpr const char* kPredictCommand = "predict posts.csv --model $fixtures/trained/format-5-svm";
};

TEST_F(ShardTest, JoinedShardsEqualSingleRun) {
  make_masked_lm("bert");
  const std::string svm_arguments = " posts.csv --model $fixtures/trained/format-5-svm";
  for (const std::string& command :
       {"predict" + svm_arguments, "explain" + svm_arguments, "explain --method lime" + svm_arguments,
        "soften --filler filler-bert --precision fp32 --judge $fixtures/trained/format-5-svm" + svm_arguments,
        std::string("consult posts.csv --replies replies.csv")}) {
    run_shards(command, 3);
    for (const std::string format : {"jsonl", "csv"}) {
      EXPECT_EQ(
          run_expecting_success("join posts.csv shard-2.jsonl shard-0.jsonl shard-1.jsonl --format " + format).out,
          run_expecting_success(command + " --format " + format).out)
          << command;
    }
  }
}

TEST_F(ShardTest, JoinsMoreShardsThanPosts) {
  run_shards(kPredictCommand, 13);
  EXPECT_EQ(run_expecting_success("join posts.csv shard-*.jsonl").out, run_expecting_success(kPredictCommand).out);
}

TEST_F(ShardTest, RejectsMissingDuplicateTruncatedOrForeignShard) {
  run_shards(kPredictCommand, 3);
  EXPECT_THAT(run_expecting_usage_error("join posts.csv shard-0.jsonl shard-2.jsonl -o all.csv"),
              HasSubstr("missing: 1/3"));
  EXPECT_THAT(run_expecting_usage_error("join posts.csv shard-*.jsonl shard-1.jsonl -o all.csv"),
              HasSubstr("both shard 1"));
  EXPECT_THAT(run_expecting_usage_error("join $sample/val.csv shard-*.jsonl -o all.csv"), HasSubstr("not the post"));
  EXPECT_THAT(run_expecting_usage_error("join posts.csv shard-*.jsonl -o shard-1.jsonl"), HasSubstr("would be lost"));
  run_shell("sed -i '$d' shard-1.jsonl");
  EXPECT_THAT(run_expecting_usage_error("join posts.csv shard-*.jsonl -o all.csv"),
              HasSubstr("shard-1.jsonl ends before"));
  run_expecting_success("predict posts.csv --model $fixtures/trained/format-5-cnn --shard 1/3 -o shard-1.jsonl");
  EXPECT_THAT(run_expecting_usage_error("join posts.csv shard-*.jsonl -o all.csv"), HasSubstr("different runs"));
  EXPECT_FALSE(fs::exists(get_path("all.csv")));
  EXPECT_THAT(run_expecting_usage_error(std::string(kPredictCommand) + " --shard 3/3"), HasSubstr("from 0"));
  EXPECT_THAT(run_expecting_usage_error(std::string(kPredictCommand) + " --shard 0/3 -o shard.csv"),
              HasSubstr("JSON Lines"));
}

}  // namespace
}  // namespace xmutest
