#pragma once

#include "suite_file.h"

namespace xmutest {

/// Loads the suite that `--suite` names. Flags override its file.
Suite load_suite(const EvalOptions& options);

/// Runs, lists or submits the steps of `suite`, according to `options`.
EvalResult run_suite(const EvalOptions& options, const Suite& suite);

}  // namespace xmutest
