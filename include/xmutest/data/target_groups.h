#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace xmutest {

/// Returns a post's target groups. `cell` holds names separated by commas or semicolons, a list of names, or
/// HateXplain's annotators, of whom at least two must name a group. "None" and "Other" are ignored.
std::vector<std::string> parse_target_groups(std::string_view cell);

}  // namespace xmutest
