#pragma once

#include <map>
#include <string_view>

namespace xmutest {

/// Returns the presets, suites, HTML assets and demo data, keyed by source path. They are embedded in the executable,
/// so it needs no data directory.
const std::map<std::string_view, std::string_view>& get_embedded_resources();

}  // namespace xmutest
