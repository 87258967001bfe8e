#pragma once

#include <string>
#include <vector>

#include "xmutest/util/files.h"

// Which files of a model's directory `train` wrote.
namespace xmutest {

inline constexpr const char* kModelRecordFile = ".xmutest-train-files";

/// Records that the model in `directory` consists of the files `file_names`, and of the model in the subdirectory
/// `submodel_name` unless that is empty.
void write_model_record(const fs::path& directory, const std::vector<std::string>& file_names,
                        const std::string& submodel_name);

/// Returns the relative paths of the existing files that `train` wrote for the model in `directory`, including those
/// of its `stage1`, `teacher` or `tagger`. Empty if `train` wrote no model there.
std::vector<std::string> list_model_files(const fs::path& directory);

}  // namespace xmutest
