#include "xmutest/util/protected_files.h"

#include <unistd.h>

#include <utility>
#include <vector>

#include "xmutest/util/error.h"

namespace xmutest {
namespace {

std::vector<std::pair<fs::path, std::string>> registered_inputs;

}  // namespace

void register_input(const fs::path& path, std::string description) {
  const fs::path input_path = path == "-" ? "/dev/stdin" : path;
  std::error_code ignored_error;
  if (fs::is_regular_file(input_path, ignored_error))
    registered_inputs.emplace_back(input_path, std::move(description));
}

void require_replaceable(const fs::path& path) {
  if (!fs::is_regular_file(path)) return;
  for (const auto& [input_path, description] : registered_inputs) {
    if (!is_same_file(path, input_path)) continue;
    throw UserError("{} is an input ({}), which would be lost. Choose another output path.", path.string(),
                    description);
  }
  // access() alone would let root replace a read-only file.
  if ((fs::status(path).permissions() & fs::perms::owner_write) == fs::perms::none || access(path.c_str(), W_OK) != 0)
    throw UserError("{} is read-only. Make it writable, or choose another output path.", path.string());
}

}  // namespace xmutest
