#pragma once

#include <string>

#include "quote_detector.h"
#include "scanner.h"

namespace xmutest {

/// In a table of one column, commas and semicolons are part of the text.
inline constexpr char kNoSeparator = '\n';

struct Dialect {
  char separator = kNoSeparator;
  /// Whether one space after each separator is part of the separator.
  bool has_space_after_separator = false;
  /// The table's column count if the file may have no quoting (see `QuoteDetector`), else 0.
  size_t unquoted_column_count = 0;
};

/// Splits text into records by the quoting rules of RFC 4180.
class RecordParser {
 public:
  RecordParser(Scanner scanner, Dialect dialect)
      : scanner_(std::move(scanner)),
        dialect_(dialect),
        quote_detector_(dialect.separator, dialect.unquoted_column_count) {}

  void skip_to_line(size_t line_number);
  bool next(Row& row);

 private:
  void read_cell(std::string& cell, size_t column, size_t line_number);
  [[noreturn]] void throw_quote_error(size_t line_number, const std::string& reason) const;

  Scanner scanner_;
  Dialect dialect_;
  QuoteDetector quote_detector_;
};

}  // namespace xmutest
