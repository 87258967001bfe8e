#pragma once

#include <functional>
#include <string>

#include "xmutest/util/random.h"

namespace xmutest {

/// Runs `property` with the seeds 0 to `seed_count` - 1. Stops at the first failure and reports its seed.
void for_each_seed(int seed_count, const std::function<void(Random&)>& property);

/// Returns a short text of parser edge cases: delimiters, quotes, line endings, formula prefixes and several scripts.
std::string make_random_text(Random& random);

}  // namespace xmutest
