#include "xmutest/util/progress.h"

#include <gtest/gtest.h>

namespace xmutest {
namespace {

TEST(ProgressFormatTest, FormatsDurationAsNonzeroWithAtMostTwoUnits) {
  EXPECT_EQ(format_duration(0.001), "under 0.1 s");
  EXPECT_EQ(format_duration(4.21), "4.2 s");
  EXPECT_EQ(format_duration(59.7), "1 min 00 s");
  EXPECT_EQ(format_duration(7830), "2 h 10 min");
}

TEST(ProgressFormatTest, FormatsLargerRateWithFewerDecimals) {
  EXPECT_EQ(format_rate(0.247), "0.25");
  EXPECT_EQ(format_rate(38.46), "38.5");
  EXPECT_EQ(format_rate(100000.4), "100000");
}

}  // namespace
}  // namespace xmutest
