#pragma once

#include <string>

#include "xmutest/util/files.h"

namespace xmutest {

/// Registers `path` as an input of this process, so that no output may replace or delete it. `description` names it
/// in errors. `-` is the file behind standard input, and anything but a regular file is ignored. Call this before
/// any thread starts.
void register_input(const fs::path& path, std::string description);

/// Throws a UserError if `path` is a registered input or a read-only file.
void require_replaceable(const fs::path& path);

}  // namespace xmutest
