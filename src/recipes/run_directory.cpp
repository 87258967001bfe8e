#include "run_directory.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <vector>

#include "xmutest/registry/model_directory.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/training/trainer.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"
#include "xmutest/util/output_directory.h"
#include "xmutest/util/protected_files.h"

namespace xmutest {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kRunFile = "run.json";
/// Lists the files of a stage's model. It is written last, and so marks the stage as complete.
constexpr const char* kCompletionMarkerFile = "trained.json";

/// Compares only the keys of `previous_identity`, so that a later version can add settings.
std::vector<std::string> list_differences(Json previous_identity, const Json& current_identity) {
  // Release 0.4.0 did not record the benign class. Without --benign, it took the one with a benign name or 0.
  if (!previous_identity.contains(kBenignClassKey) && previous_identity.value("--benign", Json()).is_null()) {
    const std::string benign_label = current_identity.at(kBenignClassKey);
    previous_identity.erase("--benign");
    previous_identity[kBenignClassKey] =
        is_benign_name(benign_label) || parse_yes_no(benign_label) == false ? benign_label : "";
  }
  std::vector<std::string> changes;
  for (const auto& [key, value] : previous_identity.items()) {
    const Json current_value = current_identity.value(key, Json());
    if (current_value == value) continue;
    const bool is_flag = key.starts_with("--");
    changes.push_back(is_flag ? fmt::format("{} was {}", key, value.is_null() ? "not given" : value.dump())
                              : key + " changed");
  }
  return changes;
}

}  // namespace

RunDirectory::RunDirectory(const fs::path& path, int stage, const char* stage1_subdirectory,
                           fs::path initial_model_directory, bool overwrite)
    : path_(path),
      stage1_directory_(path / stage1_subdirectory),
      work_directory_(path / kStagingDirectory),
      initial_model_directory_(std::move(initial_model_directory)),
      stage_(stage),
      overwrite_(overwrite) {
  locks_.push_back(lock_directory(path_));
  if (stage_ == 0 && fs::exists(stage1_directory_)) locks_.push_back(lock_directory(stage1_directory_));
  for (const int stage_number : list_stages() | std::views::reverse) check_destination(stage_number);
  std::ranges::for_each(list_replaced_files(), require_replaceable);
}

RunDirectory::~RunDirectory() {
  std::error_code ignored_error;
  if (!has_partial_run()) fs::remove_all(work_directory_, ignored_error);
  if (!fs::is_symlink(path_, ignored_error) && fs::is_empty(path_, ignored_error)) fs::remove(path_, ignored_error);
}

std::vector<int> RunDirectory::list_stages() const {
  return stage_ == 0 ? std::vector{1, 2} : std::vector{stage_};
}

std::vector<std::string> RunDirectory::list_trained_files(int stage) const {
  if (!is_trained(stage)) return {};
  const Json trained_files = read_json_object(get_staging_directory(stage) / kCompletionMarkerFile);
  std::vector<std::string> names;
  for (const char* name : get_model_file_names() | std::views::reverse) {
    if (trained_files.value(name, Json()) == true) names.emplace_back(name);
  }
  return names;
}

std::vector<fs::path> RunDirectory::list_replaced_files() const {
  std::vector<fs::path> files;
  for (const std::string& name : list_model_files(path_)) {
    if (!is_same_file(path_ / *fs::path(name).begin(), initial_model_directory_)) files.push_back(path_ / name);
  }
  if (stage_ == 0 && is_trained(1)) {
    for (const std::string& name : list_model_files(stage1_directory_)) files.push_back(stage1_directory_ / name);
  }
  return files;
}

void RunDirectory::check_destination(int stage) const {
  const fs::path directory = get_output_directory(stage);
  const std::vector<std::string> owned_names = list_model_files(directory);
  const std::vector<std::string> trained_names = list_trained_files(stage);
  for (const char* name : get_model_file_names()) {
    if (!fs::exists(directory / name)) continue;
    const bool is_from_this_run =
        std::ranges::contains(trained_names, name) &&
        (!fs::exists(get_staging_directory(stage) / name) ||
         hash_directory(get_staging_directory(stage), {&name, 1}) == hash_directory(directory, {&name, 1}));
    if (is_from_this_run) continue;
    // Even if the new model has no such file, a loader would take it for a part of that model.
    if (!std::ranges::contains(owned_names, name)) throw_unowned_file(directory / name);
    if (overwrite_) continue;
    throw UserError("{} already holds a model ({}). Choose another --out, or pass --overwrite to replace it.",
                    directory.string(), name);
  }
}

// Release 0.4.0 moved each stage's files to their destination as soon as the stage was trained.
void RunDirectory::restore_published_files(int stage) const {
  for (const std::string& name : list_trained_files(stage)) {
    if (fs::exists(get_staging_directory(stage) / name)) continue;
    if (!fs::exists(get_output_directory(stage) / name)) {
      fs::remove_all(get_staging_directory(stage));
      return;
    }
    link_or_copy_file(get_output_directory(stage) / name, get_staging_directory(stage) / name);
  }
}

bool RunDirectory::has_partial_run() const {
  std::error_code ignored_error;
  for (const int stage : {1, 2}) {
    for (const char* name : {kCompletionMarkerFile, kCheckpointFile, Manifest::kWeightsFile, kTargetsFile}) {
      if (fs::exists(get_staging_directory(stage) / name, ignored_error))
        return fs::exists(work_directory_ / kRunFile, ignored_error);
    }
  }
  return false;
}

void RunDirectory::begin_run(const Json& identity) const {
  if (has_partial_run()) {
    const Json run_record = read_json_object(work_directory_ / kRunFile);
    const auto changes = run_record.value("format", Json()) == kFormatVersion
                             ? list_differences(run_record.value("identity", Json::object()), identity)
                             : std::vector<std::string>{"a later version of xmutest wrote it"};
    if (changes.empty()) {
      for (const int stage : list_stages()) restore_published_files(stage);
      return log_info("Resuming the unfinished run in {}.", path_.string());
    }
    if (!overwrite_) {
      throw UserError(
          "{} holds an unfinished run that differs from this one: {}. Repeat its command to resume it, or pass "
          "--overwrite to start again.",
          path_.string(), fmt::join(changes, "; "));
    }
    log_info("Starting again, since the unfinished run in {} differs: {}.", path_.string(), fmt::join(changes, "; "));
  }
  remove_work_directory();
  write_json(work_directory_ / kRunFile, {{"format", kFormatVersion}, {"identity", identity}});
}

fs::path RunDirectory::get_staging_directory(int stage) const {
  return work_directory_ / fmt::format("stage{}", stage);
}

fs::path RunDirectory::get_output_directory(int stage) const {
  return stage == 1 && stage_ == 0 ? stage1_directory_ : path_;
}

bool RunDirectory::is_trained(int stage) const {
  return fs::exists(get_staging_directory(stage) / kCompletionMarkerFile) && fs::exists(work_directory_ / kRunFile);
}

void RunDirectory::mark_trained(int stage) const {
  Json files = Json::object();
  for (const char* name : get_model_file_names()) files[name] = fs::exists(get_staging_directory(stage) / name);
  write_json(get_staging_directory(stage) / kCompletionMarkerFile, files);
  fs::remove(get_staging_directory(stage) / kCheckpointFile);
}

void RunDirectory::publish() const {
  auto transaction = FileTransaction::create_in_directory(path_);
  std::string submodel_name;
  for (const int stage : list_stages()) {
    if (!is_trained(stage)) continue;
    check_destination(stage);
    const std::vector<std::string> names = list_trained_files(stage);
    write_model_record(get_staging_directory(stage), names, submodel_name);
    transaction.stage_copy(get_staging_directory(stage) / kModelRecordFile,
                           get_output_directory(stage) / kModelRecordFile);
    for (const std::string& name : names)
      transaction.stage_copy(get_staging_directory(stage) / name, get_output_directory(stage) / name);
    submodel_name = stage1_directory_.filename();
  }
  for (const fs::path& file : list_replaced_files()) transaction.stage_removal(file);
  transaction.commit();
  remove_work_directory();
}

void RunDirectory::remove_work_directory() const {
  fs::remove(work_directory_ / kRunFile);
  fs::remove_all(work_directory_);
}

}  // namespace xmutest
