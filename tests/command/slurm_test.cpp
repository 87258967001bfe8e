#include "support/support.h"

namespace xmutest {
namespace {

class SlurmTest : public TempDirectoryTest {};

TEST_F(SlurmTest, SuiteMatchesLocalRunAfterJobCancellation) {
  if (run_shell("command -v slurmctld && command -v munged").status != 0) GTEST_SKIP() << "Slurm is not installed";
  create_file("suite.json",
              R"({"data": "sample", "settings": {"encoder": "tiny", "precision": "fp32", "threads": 1, "epochs": 2},
    "models": {"svm": {"kind": "svm"}, "first": {"recipe": "rationales"}, "second": {"from": "first"}},
    "rows": {"SVM": {"model": "svm", "method": "occlusion"}, "X-MuTeST": {"model": "second", "method": "ngram"}}})");
  create_file("trial", R"sh(set -e
    submit() { "$xmutest" eval --suite suite.json --out 'on cluster' --slurm --sbatch=--time=5 "$@"; }
    finish() { while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done; }
    submit --sbatch=--hold >first
    submit >again
    scancel "$(awk '/models.second/ { print $2 }' first)"
    for job in $(squeue --noheader --format=%i); do scontrol release "$job" || true; done
    finish
    [ ! -e 'on cluster/report.json' ]
    submit >second
    finish)sh");
  const ProcessResult result = run_shell(R"(export xmutest; "$source/scripts/with-slurm" bash trial)");
  ASSERT_EQ(result.status, 0) << result.err;
  const auto count_matches = [&](const char* pattern, const char* file) {
    return std::stoi(run_shell(fmt::format("grep -c '{}' {}", pattern, file)).out);
  };
  EXPECT_EQ(count_matches("^submitted", "first"), 7);
  EXPECT_EQ(count_matches("^in the queue", "again"), 7);
  EXPECT_EQ(count_matches("^submitted.*\\(/second/\\|report\\)", "second"), 3);
  EXPECT_EQ(count_matches(".", "second"), 3);
  run_expecting_success("eval --suite suite.json --out local");
  EXPECT_EQ(read_json_object(get_path("on cluster/report.json"))["tables"],
            read_json_object(get_path("local/report.json"))["tables"]);
}

// The mock commands keep a file of queued jobs for each cluster. Given a list, sbatch chooses its last cluster.
TEST_F(SlurmTest, FindsAndCancelsJobsOnAnotherCluster) {
  create_file("suite.json",
              R"({"data": "sample", "models": {"svm": {"kind": "svm"}}, "rows": {"SVM": {"model": "svm"}}})");
  create_file("bin/mock", R"sh(#!/bin/bash
    tool=${0##*/} cluster=local
    [[ $tool == sbatch ]] && cluster=${SBATCH_CLUSTERS:-local}
    while (($#)); do
      case $1 in
        -M | --clusters) cluster=$2 ;;
        -M*) cluster=${1#-M} ;;
        --clusters=*) cluster=${1#*=} ;;
        --job-name=*) name=${1#*=} ;;
      esac
      last=$1
      shift
    done
    echo "$tool $cluster" >>calls
    queue=queue-${cluster##*,}
    touch "$queue"
    case $tool in
      sbatch) id=$(wc -l <calls); echo "$name $id" >>"$queue"; echo "$id;${cluster##*,}" ;;
      squeue) echo "CLUSTER: $cluster"; cat "$queue" ;;
      scancel) sed -i "/ $last\$/d" "$queue" ;;
    esac)sh");
  run_shell("chmod +x bin/mock; for tool in sbatch squeue scancel; do ln -s mock bin/$tool; done");
  const auto submit_suite = [&](const std::string& environment, const std::string& flags) {
    const ProcessResult result = run_shell(fmt::format(
        R"(rm -f calls; PATH=$PWD/bin:$PATH {} "$xmutest" eval --suite suite.json --out out --slurm {} >&2 && grep -v squeue calls)",
        environment, flags));
    return result.out;
  };
  for (const auto& [environment, flags] : {std::pair("", "--sbatch=--clusters=gpu --sbatch=--cluster-constraint=x"),
                                           {"", "--sbatch=-Mgpu"},
                                           {"", "--sbatch=-M --sbatch=gpu"},
                                           {"SBATCH_CLUSTERS=gpu", ""}}) {
    run_shell("rm -f queue-*");
    EXPECT_EQ(submit_suite(environment, flags), "sbatch gpu\nsbatch gpu\n") << flags;
    EXPECT_EQ(submit_suite(environment, flags), "") << flags;
    run_shell("sed -i 1d queue-gpu");
    EXPECT_EQ(submit_suite(environment, flags), "sbatch gpu\nscancel gpu\nsbatch gpu\n") << flags;
  }
  run_shell("rm queue-*");
  EXPECT_EQ(submit_suite("", "--sbatch=--clusters=cpu,gpu"), "sbatch cpu,gpu\nsbatch gpu\n");
  EXPECT_EQ(submit_suite("", "--sbatch=--clusters=cpu,gpu"), "");
  EXPECT_THAT(
      run_shell(R"(PATH=$PWD/bin:$PATH "$xmutest" eval --suite suite.json --out out --slurm --sbatch=-Mall)").err,
      HasSubstr("Name them"));
}

TEST_F(SlurmTest, RunsNothingWithoutSlurmOrStepInputs) {
  create_file("bin/squeue", "#!/bin/sh\nexit 1\n");
  const ProcessResult result =
      run_shell(R"(chmod +x bin/squeue; PATH=$PWD/bin:$PATH "$xmutest" eval --suite tiny --out out --slurm)");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("squeue failed"));
  EXPECT_THAT(run_expecting_usage_error("eval --suite tiny --out out --step models/two-stage/seed-1"),
              HasSubstr("has not run"));
  EXPECT_FALSE(fs::exists(get_path("out/models")));
}

}  // namespace
}  // namespace xmutest
