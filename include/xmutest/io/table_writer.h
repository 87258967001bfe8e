#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "xmutest/util/files.h"

namespace xmutest {

enum class TableFormat : uint8_t { csv, jsonl, xlsx };

struct Cell {
  /// The type of `text`. A list is JSON. An empty number or list is a missing value.
  enum class Type : uint8_t { text, number, list };

  std::string text;
  Type type = Type::text;
};

/// Writes a table without converting text cells to numbers or formulas. The file is committed by `finish`.
class TableWriter {
 public:
  TableWriter() = default;
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;
  virtual ~TableWriter() = default;

  virtual void write_row(std::span<const Cell> row) = 0;
  /// Flushes the rows written so far, if the format can be streamed.
  virtual void flush() = 0;
  virtual void finish() = 0;
};

std::unique_ptr<TableWriter> create_table_writer(const fs::path& path, TableFormat format,
                                                 std::span<const std::string> columns);

/// Throws a UserError if `row_number` or the length of `cell` exceeds the XLSX limits. `column_name` is used in the
/// message.
void check_workbook_limits(size_t row_number, std::string_view cell, std::string_view column_name);

}  // namespace xmutest
