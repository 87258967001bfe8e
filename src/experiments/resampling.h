#pragma once

#include "planner.h"

// Running a suite on several splits of its data.
namespace xmutest {

/// Returns "fold-1" or "split-1" for `index` 0.
std::string format_split_name(const Resampling& resampling, size_t index);

/// Returns the data files of the split whose steps run in `directory`.
SplitFiles get_split_files(const fs::path& directory);

/// Concatenates the posts of `files`, and writes each split to its subdirectory of `output_directory` unless it is up
/// to date. A post's id becomes its 1-based position in the concatenation.
void write_splits(std::span<const std::string> files, const Suite& suite, const ScoringOptions& scoring,
                  const fs::path& output_directory);

/// Returns `suite` without the read options, which do not apply to the generated split files.
Suite remove_read_options(Suite suite);

/// Returns the mean and standard deviation of each metric over `reports`.
Report average_reports(std::span<const Report> reports, const Resampling& resampling);

}  // namespace xmutest
