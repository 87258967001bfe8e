#pragma once

#include "xmutest/evaluation/evaluator.h"
#include "xmutest/util/file_transaction.h"

namespace xmutest {

/// Throws a UserError if an export to `directory` would replace an input or a file that is not of an earlier export.
void check_eraser_directory(const fs::path& directory);

/// Stages the scored posts, their gold annotations and the results, as the ERASER benchmark's scorer reads them.
void stage_eraser_files(const EvaluationRun& run, const fs::path& directory, FileTransaction& transaction);

}  // namespace xmutest
