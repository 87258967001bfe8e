#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "xmutest/io/table.h"

namespace xmutest {

/// Scans text that is read in blocks, and counts lines. LF, CRLF and CR each terminate a line.
class Scanner {
 public:
  static constexpr int kEndOfInput = -1;
  /// Returns the next block, or an empty view at end of input.
  using BlockSource = std::function<std::string_view()>;

  /// `first_block` must remain valid until it is consumed.
  Scanner(std::string_view first_block, BlockSource block_source = nullptr, Origin origin = {})
      : block_(first_block), block_source_(std::move(block_source)), origin_(std::move(origin)) {}

  [[nodiscard]] size_t line() const { return line_number_; }
  [[nodiscard]] const Origin& origin() const { return origin_; }

  int peek() {
    if (block_.empty() && block_source_) read_next_block();
    return block_.empty() ? kEndOfInput : static_cast<unsigned char>(block_.front());
  }

  bool accept(char expected_character) {
    if (peek() != static_cast<unsigned char>(expected_character)) return false;
    block_.remove_prefix(1);
    return true;
  }

  /// Returns the unread text without consuming it: at least `min_size` bytes, or all that remain.
  std::string_view peek_bytes(size_t min_size);
  /// Consumes and returns one line terminator. Returns an empty view if there is none at the current position.
  std::string_view accept_line_end();
  /// Skips empty lines and resets the row's byte count. Returns false at end of input.
  bool start_row();
  /// Consumes the text before the next `delimiter` or line terminator, and appends it to `output`.
  void read_until(char delimiter, std::string& output);
  /// Reads the next non-blank line into `row` as a single cell. Returns false at end of input.
  bool read_line(Row& row);

 private:
  void read_next_block();

  std::string_view block_;
  /// Owns `block_` after `peek_bytes` has joined blocks.
  std::shared_ptr<const std::string> buffer_;
  BlockSource block_source_;
  Origin origin_;
  size_t line_number_ = 1;
  size_t row_line_number_ = 1;
  size_t row_byte_count_ = 0;
};

}  // namespace xmutest
