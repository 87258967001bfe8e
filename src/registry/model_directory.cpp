#include "xmutest/registry/model_directory.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "xmutest/registry/stored_model.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

constexpr std::array kSubmodelDirectories{"stage1", "teacher", Manifest::kTaggerDirectory};

/// Release 0.4.0 wrote no record. It wrote weights only as single safetensors files, always saved a tokenizer with its
/// `tokenizer_config.json` or `tokenizer.json`, and wrote `vocab.txt` only for WordPiece.
bool is_unrecorded_model_file(const fs::path& directory, std::string_view name) {
  if (name.starts_with("pytorch_model") || name.ends_with(".index.json")) return false;
  if (name != "vocab.txt") return true;
  if (fs::exists(directory / "tokenizer.json"))
    return read_file(directory / "tokenizer.json").contains("\"WordPiece\"");
  return fs::exists(directory / "tokenizer_config.json") && !fs::exists(directory / "sentencepiece.bpe.model") &&
         !fs::exists(directory / "spiece.model");
}

}  // namespace

void write_model_record(const fs::path& directory, const std::vector<std::string>& file_names,
                        const std::string& submodel_name) {
  write_json(directory / kModelRecordFile, {{"files", file_names}, {"submodel", submodel_name}});
}

std::vector<std::string> list_model_files(const fs::path& directory) {
  if (!fs::exists(directory / Manifest::kFileName)) return {};
  const bool has_record = fs::exists(directory / kModelRecordFile);
  const Json record = has_record ? read_json_object(directory / kModelRecordFile) : Json::object();
  const Json recorded_names = record.value("files", Json::array());
  std::vector<std::string> file_names;
  if (has_record) file_names.emplace_back(kModelRecordFile);
  for (const char* name : get_model_file_names()) {
    if (!fs::is_regular_file(directory / name)) continue;
    if (has_record ? std::ranges::contains(recorded_names, Json(name)) : is_unrecorded_model_file(directory, name))
      file_names.emplace_back(name);
  }
  for (const char* submodel_name : kSubmodelDirectories) {
    if (fs::is_symlink(directory / submodel_name) || (has_record && record.value("submodel", Json()) != submodel_name))
      continue;
    for (const std::string& name : list_model_files(directory / submodel_name))
      file_names.push_back(fs::path(submodel_name) / name);
  }
  return file_names;
}

}  // namespace xmutest
