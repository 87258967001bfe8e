#pragma once

#include <deque>
#include <memory>

#include "xmutest/io/table.h"

namespace xmutest {

/// A table whose unread rows can be inspected without consuming them.
class BufferedTable final : public Table {
 public:
  explicit BufferedTable(std::unique_ptr<Table> source);

  [[nodiscard]] bool is_delimited() const override { return source_->is_delimited(); }
  [[nodiscard]] bool is_plain_text() const override { return source_->is_plain_text(); }
  [[nodiscard]] std::vector<std::string> get_class_names(size_t column) const override {
    return source_->get_class_names(column);
  }
  bool next(Row& row) override;

  /// Returns the unread row at `index`, or null past the end of the table or past `kMaxRowBytes` of lookahead.
  [[nodiscard]] const Row* peek_row(size_t index) const;

 private:
  std::unique_ptr<Table> source_;
  mutable std::deque<Row> buffer_;
  mutable size_t peeked_bytes_ = 0;
  mutable bool is_exhausted_ = false;
};

}  // namespace xmutest
