#include "xmutest/util/journal.h"

#include "support/property.h"
#include "support/support.h"

namespace xmutest {
namespace {

class JournalTest : public TempDirectoryTest {
 protected:
  /// Asks for each letter in turn, and returns those that had to be computed.
  std::string get_computed_keys(std::string_view keys, const std::string& fingerprint = "model") {
    Journal journal(get_path("journal"), fingerprint);
    std::string computed_keys;
    for (const char key : keys) {
      const std::string expected = fingerprint + key;
      EXPECT_EQ(journal.get_or_compute({&key, 1},
                                       [&] {
                                         computed_keys += key;
                                         return std::string(expected);
                                       }),
                expected);
    }
    return computed_keys;
  }
};

TEST_F(JournalTest, ReplaysUntilFirstMismatch) {
  EXPECT_EQ(get_computed_keys("abc"), "abc");
  EXPECT_EQ(get_computed_keys("abcd"), "d");
  EXPECT_EQ(get_computed_keys("axcd"), "xcd");
  EXPECT_EQ(get_computed_keys("axcd", "other"), "axcd");
}

TEST_F(JournalTest, RecomputesEntriesAfterTruncationOrCorruption) {
  for_each_seed(40, [&](Random& random) {
    get_computed_keys("abcd");
    std::string bytes = read_file(get_path("journal"));
    const size_t offset = random.next() % bytes.size();
    const std::string invalidated_keys = std::string("abcd").substr(offset / (bytes.size() / 4));
    bytes[offset] ^= 0x40;
    create_file("journal", random.next() % 2 == 0 ? bytes : bytes.substr(0, offset));
    EXPECT_EQ(get_computed_keys("abcd"), invalidated_keys);
  });
}

TEST_F(JournalTest, ReadsFormat1) {
  fs::copy(get_fixture_path("unfinished/format-1.journal"), get_path("journal"));
  EXPECT_EQ(get_computed_keys("abc"), "c");
}

}  // namespace
}  // namespace xmutest
