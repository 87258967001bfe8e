#include "record_parser.h"

#include "formats.h"
#include "xmutest/util/error.h"

namespace xmutest {

void RecordParser::skip_to_line(size_t line_number) {
  for (std::string skipped_text; scanner_.start_row() && scanner_.line() < line_number; skipped_text.clear()) {
    scanner_.read_until('\n', skipped_text);
  }
}

bool RecordParser::next(Row& row) {
  if (!scanner_.start_row()) return false;
  row.line = scanner_.line();
  size_t cell_count = 0;
  do {
    if (cell_count == kMaxColumnCount) throw_row_too_large(scanner_.origin().format_location(row.line));
    if (cell_count > 0 && dialect_.has_space_after_separator) scanner_.accept(' ');
    if (cell_count == row.cells.size()) row.cells.emplace_back();
    read_cell(row.cells[cell_count], cell_count, row.line);
    ++cell_count;
  } while (scanner_.accept_line_end().empty() && scanner_.accept(dialect_.separator));
  row.cells.resize(cell_count);
  return true;
}

void RecordParser::read_cell(std::string& cell, size_t column, size_t line_number) {
  cell.clear();
  while (scanner_.accept(' ')) cell += ' ';
  if (scanner_.peek() != '"' || !quote_detector_.opens_quoted_cell(scanner_, column)) {
    scanner_.read_until(dialect_.separator, cell);
    return;
  }
  scanner_.accept('"');
  cell.clear();
  while (true) {
    scanner_.read_until('"', cell);
    if (scanner_.peek() == Scanner::kEndOfInput) throw_quote_error(line_number, "a quote is opened and never closed");
    if (!scanner_.accept('"')) {
      cell += scanner_.accept_line_end();
    } else if (scanner_.accept('"')) {
      cell += '"';
    } else {
      break;
    }
  }
  std::string trailing_text;
  scanner_.read_until(dialect_.separator, trailing_text);
  if (trailing_text.find_first_not_of(' ') != std::string::npos) {
    throw_quote_error(line_number,
                      fmt::format("a quote is opened and not closed at the end of its cell (the next quote, on "
                                  "line {}, is followed by {})",
                                  scanner_.line(), quote(trailing_text)));
  }
}

void RecordParser::throw_quote_error(size_t line_number, const std::string& reason) const {
  throw UserError(R"({}: {}. Put the whole cell in quotes and double each quote inside it: "a ""b"" c".{})",
                  scanner_.origin().format_location(line_number), reason,
                  dialect_.separator == kNoSeparator ? " If each line is a post, pass --input-format lines." : "");
}

}  // namespace xmutest
