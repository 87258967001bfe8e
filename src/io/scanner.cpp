#include "scanner.h"

#include "formats.h"

namespace xmutest {

void Scanner::read_next_block() {
  if (row_byte_count_ > kMaxRowBytes) throw_row_too_large(origin_.format_location(row_line_number_));
  block_ = block_source_();
  row_byte_count_ += block_.size();
}

std::string_view Scanner::peek_bytes(size_t min_size) {
  if (block_.size() >= min_size || !block_source_) return block_;
  // Reading past `min_size` amortizes the copy over repeated calls.
  const size_t target_size = min_size + min_size / 4;
  std::string joined_blocks;
  joined_blocks.reserve(2 * min_size);
  joined_blocks = block_;
  while (block_source_ && joined_blocks.size() < target_size) {
    read_next_block();
    joined_blocks += block_;
    if (block_.empty()) block_source_ = nullptr;
  }
  buffer_ = std::make_shared<const std::string>(std::move(joined_blocks));
  block_ = *buffer_;
  return block_;
}

std::string_view Scanner::accept_line_end() {
  std::string_view line_terminator;
  if (accept('\r')) {
    line_terminator = accept('\n') ? "\r\n" : "\r";
  } else if (accept('\n')) {
    line_terminator = "\n";
  }
  if (!line_terminator.empty()) ++line_number_;
  return line_terminator;
}

bool Scanner::start_row() {
  do {
    row_line_number_ = line_number_;
    row_byte_count_ = 0;
  } while (!accept_line_end().empty());
  return peek() != kEndOfInput;
}

void Scanner::read_until(char delimiter, std::string& output) {
  while (peek() != kEndOfInput) {
    // Three memchr calls are many times faster than one loop that tests for three bytes.
    const std::string_view window = block_.substr(0, 256);
    std::string_view prefix = window;
    for (const char terminator : {delimiter, '\n', '\r'}) prefix = prefix.substr(0, prefix.find(terminator));
    output += prefix;
    block_.remove_prefix(prefix.size());
    if (prefix.size() < window.size()) return;
  }
}

bool Scanner::read_line(Row& row) {
  while (start_row()) {
    row.line = line_number_;
    row.cells.assign(1, "");
    read_until('\n', row.cells[0]);
    if (!is_blank(row.cells[0])) return true;
  }
  return false;
}

}  // namespace xmutest
