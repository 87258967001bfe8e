#include "xmutest/util/output_directory.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/json.h"
#include "xmutest/util/protected_files.h"

namespace xmutest {
namespace {

std::string compute_checksum(const fs::path& path) {
  return fmt::format("{:016x}", compute_hash64(read_file(path)));
}

}  // namespace

std::string to_final_paths(std::string text) {
  const std::string staging_component = fmt::format("/{}/", kStagingDirectory);
  for (size_t offset = 0; (offset = text.find(staging_component, offset)) != std::string::npos;)
    text.replace(offset, staging_component.size(), "/");
  return text;
}

std::vector<std::string> list_files(const fs::path& directory) {
  std::vector<std::string> relative_paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(directory, fs::directory_options::skip_permission_denied)) {
    if (entry.is_regular_file()) relative_paths.push_back(entry.path().lexically_relative(directory));
  }
  std::ranges::sort(relative_paths);
  return relative_paths;
}

OutputDirectory::OutputDirectory(fs::path directory, std::string_view command_name,
                                 const std::function<std::vector<std::string>()>& find_unrecorded_files)
    : directory_(std::move(directory)), manifest_path_(directory_ / fmt::format(".xmutest-{}-files", command_name)) {
  if (!fs::exists(manifest_path_)) {
    for (const std::string& file_name : find_unrecorded_files()) {
      if (fs::is_regular_file(directory_ / file_name)) checksums_[file_name] = compute_checksum(directory_ / file_name);
    }
    return;
  }
  const Json manifest = read_json_object(manifest_path_);
  for (const auto& [file_name, checksum] : manifest.items()) {
    const fs::path path = directory_ / file_name;
    const bool is_inside_directory = fs::path(file_name).is_relative() && !file_name.contains("..");
    if (is_inside_directory && fs::is_regular_file(path) && checksum == compute_checksum(path))
      checksums_[file_name] = checksum;
  }
}

void OutputDirectory::check_replaceable(const std::string& file_name) const {
  require_replaceable(directory_ / file_name);
  if (fs::exists(directory_ / file_name) && !owns_file(file_name)) throw_unowned_file(directory_ / file_name);
}

fs::path OutputDirectory::stage(FileTransaction& transaction, const std::string& file_name) {
  check_replaceable(file_name);
  return staged_paths_[file_name] = transaction.stage(directory_ / file_name);
}

void OutputDirectory::stage_stale_removals(FileTransaction& transaction) {
  for (const auto& [file_name, checksum] : std::exchange(checksums_, {}))
    transaction.stage_removal(directory_ / file_name);
}

void OutputDirectory::stage_manifest(FileTransaction& transaction) {
  if (staged_paths_.empty() && !fs::exists(manifest_path_)) return;
  for (const auto& [file_name, path] : staged_paths_) checksums_[file_name] = compute_checksum(path);
  write_json(transaction.stage(manifest_path_), checksums_);
}

void throw_unowned_file(const fs::path& path) {
  throw UserError(
      "{} is not a file that this command wrote, or was changed since, so it is never replaced. Move or delete it, or "
      "choose another output directory.",
      path.string());
}

}  // namespace xmutest
