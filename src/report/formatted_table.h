#pragma once

#include "xmutest/report/report.h"

namespace xmutest {

/// A score table with its cells formatted as text, independent of the output format.
struct FormattedTable {
  struct Cell {
    std::string value;
    /// An interval or a p-value.
    std::string detail;
    bool is_highlighted = false;
  };
  struct Row {
    std::string name;
    ScoreRow::Kind kind;
    std::vector<Cell> cells;
  };

  std::string title;
  /// The first is the heading of the column of row names.
  std::vector<std::string> headings;
  std::vector<Row> rows;
  std::vector<std::string> notes;
  bool is_secondary = false;
};

/// Returns, for each of `tables`, its primary metrics, its secondary metrics and its paired differences.
std::vector<FormattedTable> format_tables(std::span<const ScoreTable> tables);
/// Returns the provenance of `report` as key-value strings.
std::vector<std::pair<std::string, std::string>> get_provenance_entries(const Report& report);

std::string format_text(const FormattedTable& formatted_table);
std::string format_markdown(const Report& report);
std::string format_latex(const Report& report);

}  // namespace xmutest
