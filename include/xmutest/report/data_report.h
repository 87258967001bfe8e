#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/data/dataset_statistics.h"

namespace xmutest {

/// The results of `data check` for one file.
struct DataReport {
  struct IssueCategory {
    std::string key;
    std::string title;
    IssueList issues;
  };
  /// Statistics of the posts under an encoder's tokenizer.
  struct TokenStatistics {
    size_t total_count = 0;
    size_t unknown_count = 0;
    size_t max_sequence_length = 0;
    size_t long_post_count = 0;
  };

  DatasetStatistics statistics;
  std::string columns_description;
  std::vector<std::pair<std::string, size_t>> label_counts;
  /// Empty if they are not known.
  std::vector<std::string> benign_labels;
  /// A sentence on why they are benign, or why that is not known.
  std::string benign_evidence;
  std::optional<TokenStatistics> token_statistics;
  std::vector<IssueCategory> issue_categories;
};

std::string format_data_reports_text(std::span<const DataReport> reports);
std::string format_data_reports_json(std::span<const DataReport> reports);

}  // namespace xmutest
