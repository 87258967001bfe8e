#pragma once

#include <memory>
#include <string>

#include "scanner.h"
#include "xmutest/io/table.h"
#include "xmutest/io/table_writer.h"
#include "xmutest/text/text_stream.h"

namespace xmutest {

/// An open text file whose first block can be inspected without consuming it.
class TextSource {
 public:
  TextSource(InputFile file, const std::string& encoding)
      : file_size_(file.size()), stream_(std::move(file), encoding), first_block_(stream_.read_block()) {}

  [[nodiscard]] const std::string& name() const { return stream_.name(); }
  /// Valid until a scanner advances past this block or `read_all` is called.
  [[nodiscard]] std::string_view first_block() const { return first_block_; }
  Scanner make_scanner() {
    return {first_block_, [this] { return stream_.read_block(); }, {.name = name()}};
  }
  std::string read_all();

 private:
  uint64_t file_size_;
  TextStream stream_;
  std::string_view first_block_;
};

inline bool is_blank(const std::string& cell) {
  return cell.find_first_not_of(" \t") == std::string::npos;
}

std::unique_ptr<Table> open_plain_text(std::unique_ptr<TextSource> source);
/// Opens `source` as CSV or TSV, or as plain text if `request.allow_plain_text` is set and there is no header.
std::unique_ptr<Table> open_delimited(std::unique_ptr<TextSource> source, const TableRequest& request);
std::unique_ptr<Table> open_json_lines(std::unique_ptr<TextSource> source);
std::unique_ptr<Table> open_json_document(TextSource& source, const TableRequest& request);
std::unique_ptr<Table> open_workbook(InputFile file, const TableRequest& request);
std::unique_ptr<Table> open_parquet(InputFile file);

std::unique_ptr<TableWriter> create_workbook_writer(const fs::path& path, std::span<const std::string> columns);

/// Reads the remainder of `file`, for formats that cannot be streamed. Throws above `kMaxDocumentBytes`.
std::string read_document(InputFile& file);
[[noreturn]] void throw_document_too_large(const std::string& file_name);
[[noreturn]] void throw_row_too_large(const std::string& location);

}  // namespace xmutest
