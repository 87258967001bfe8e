#pragma once

#include "xmutest/report/report.h"
#include "xmutest/util/file_transaction.h"

namespace xmutest {

/// As `Report::write`, but the file appears when `transaction` commits.
void stage_report(const Report& report, const fs::path& path, FileTransaction& transaction);

}  // namespace xmutest
