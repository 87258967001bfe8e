#pragma once

#include <string>
#include <string_view>
#include <vector>

// The interface of libxmutest_parquet.so. Arrow depends on dozens of shared libraries that would increase every
// command's startup time, so the plugin is loaded only to open a Parquet file.
namespace xmutest {

/// Errors are thrown as `std::exception`.
class ParquetRowReader {
 public:
  ParquetRowReader() = default;
  ParquetRowReader(const ParquetRowReader&) = delete;
  ParquetRowReader& operator=(const ParquetRowReader&) = delete;
  virtual ~ParquetRowReader() = default;

  [[nodiscard]] virtual std::vector<std::string> get_column_names() const = 0;
  /// The value of `key` in the schema's metadata, or "".
  [[nodiscard]] virtual std::string get_metadata(const std::string& key) const = 0;
  /// Reads the next row. A string becomes the cell's text, null an empty cell, and a list or struct its JSON
  /// serialization, flagged in `is_nested`. Returns false at end of file.
  virtual bool next(std::vector<std::string>& cells, std::vector<bool>& is_nested) = 0;
};

/// Reads the `size` bytes at `bytes`, which must outlive the result, or streams the open file `file_descriptor` if
/// `size` is 0. The caller owns the result.
extern "C" ParquetRowReader* xmutest_open_parquet(int file_descriptor, const char* bytes, size_t size);

}  // namespace xmutest
