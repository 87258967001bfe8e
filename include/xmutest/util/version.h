#pragma once

#include <string>

namespace xmutest {

/// Returns the release version, such as "1.2.3".
std::string get_version();

}  // namespace xmutest
