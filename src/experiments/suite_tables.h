#pragma once

#include "planner.h"
#include "xmutest/evaluation/comparison.h"

namespace xmutest {

/// One of a suite's tables, with the runs of each row.
struct PlannedTable {
  const Suite::Table* table;
  /// [row][seed].
  std::vector<std::vector<RowRun>> runs;
};

/// Returns the error of `step` or of one of its dependencies. Empty if there is none.
std::string find_blocking_error(const Step& step);

/// Reads the records of an external file or of a step's output, aligned with the gold posts.
Predictions read_row_predictions(const ReferenceDataset& gold, const Suite::Row& row, const std::string& file,
                                 const ScoringOptions& options);

/// Scores the finished rows under each of the suite's protocols, and adds the tables to `report`. Model outputs are
/// cached in `journal_directory`, so that rescoring is fast.
void add_tables(Report& report, const Suite& suite, const PlannedTable& planned_table, const ReferenceDataset& gold,
                ScoringOptions options, const fs::path& journal_directory, const std::string& build_fingerprint);

}  // namespace xmutest
