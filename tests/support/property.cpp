#include "property.h"

#include <gtest/gtest.h>

#include <array>

namespace xmutest {

void for_each_seed(int seed_count, const std::function<void(Random&)>& property) {
  for (int seed = 0; seed < seed_count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(static_cast<uint64_t>(seed));
    property(random);
  }
}

std::string make_random_text(Random& random) {
  constexpr std::array kFragments{"a",   "clown", " ",    " ",    ",",      ";",      "\t",   "\"",
                                  "'",   "\n",    "\r\n", "=",    "-",      "@",      "\\",   "NA",
                                  "007", "😡",    "कुत्ता", "చెప్పు", "\u200c", "\u00a0", "\x1b", "{"};
  std::string text;
  for (uint64_t remaining_count = random.next() % 12; remaining_count > 0; --remaining_count)
    text += kFragments.at(random.next() % kFragments.size());
  return text;
}

}  // namespace xmutest
