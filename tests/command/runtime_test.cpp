#include "support/support.h"

namespace xmutest {
namespace {

using ThreadCountTest = TempDirectoryTest;

TEST_F(ThreadCountTest, DefaultsToSlurmAllocationUnlessFlagIsSet) {
  const std::string train_command =
      "OMP_NUM_THREADS=2 MKL_DYNAMIC=false SLURM_CPUS_PER_TASK=1 \"$xmutest\" train --data $sample/val.csv "
      "--encoder $fixtures/models/bert --stage 1 --epochs 1 --out ";
  EXPECT_THAT(run_shell(train_command + "default").err, HasSubstr("with 1 thread."));
  EXPECT_THAT(run_shell(train_command + "explicit --threads 2").err, HasSubstr("with 2 threads."));
}

}  // namespace
}  // namespace xmutest
