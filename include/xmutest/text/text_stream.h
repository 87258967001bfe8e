#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/util/files.h"

struct UConverter;

namespace xmutest {

/// Decodes a file to UTF-8 in blocks. The source encoding is given by the byte order mark, else by `encoding`, else it
/// is UTF-8. Invalid bytes throw a UserError; there is no detection or substitution.
class TextStream {
 public:
  TextStream(InputFile file, std::string encoding);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  /// Returns the next block, which is valid until the next call. It is empty at end of file.
  std::string_view read_block();

 private:
  using Converter = std::unique_ptr<UConverter, void (*)(UConverter*)>;
  static Converter open_converter(const std::string& encoding);
  void refill_input_buffer();

  InputFile file_;
  std::string encoding_;
  Converter source_converter_;
  Converter target_converter_;
  std::vector<char> input_buffer_;
  std::string_view unconverted_bytes_;
  bool is_last_block_ = false;
  bool is_finished_ = false;
  std::u16string pivot_buffer_;
  char16_t* pivot_source_;
  char16_t* pivot_target_;
  std::string output_buffer_;
  size_t line_number_ = 1;
};

}  // namespace xmutest
