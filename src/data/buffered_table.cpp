#include "buffered_table.h"

namespace xmutest {

BufferedTable::BufferedTable(std::unique_ptr<Table> source) : Table(source->origin()), source_(std::move(source)) {
  columns_ = source_->columns();
}

bool BufferedTable::next(Row& row) {
  if (!buffer_.empty()) {
    row = std::move(buffer_.front());
    buffer_.pop_front();
    // In JSON and in worksheets, a later row can add columns.
    if (!is_delimited()) row.cells.resize(source_->columns().size());
  } else if (is_exhausted_ || !source_->next(row)) {
    return false;
  }
  if (columns_.size() != source_->columns().size()) columns_ = source_->columns();
  return true;
}

const Row* BufferedTable::peek_row(size_t index) const {
  while (index >= buffer_.size()) {
    if (is_exhausted_ || peeked_bytes_ > kMaxRowBytes) return nullptr;
    Row row;
    is_exhausted_ = !source_->next(row);
    if (is_exhausted_) return nullptr;
    for (const std::string& cell : row.cells) peeked_bytes_ += sizeof(std::string) + cell.size();
    buffer_.push_back(std::move(row));
  }
  return &buffer_[index];
}

}  // namespace xmutest
