#include "xmutest/text/text_stream.h"

#include <unicode/ucnv.h>

#include <utility>

#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr size_t kBlockSize = 1U << 18U;

}  // namespace

TextStream::Converter TextStream::open_converter(const std::string& encoding) {
  UErrorCode status = U_ZERO_ERROR;
  Converter converter(ucnv_open(encoding.c_str(), &status), ucnv_close);
  ucnv_setToUCallBack(converter.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  if (U_FAILURE(status) != 0) {
    throw UserError("--encoding {} is not a supported encoding. Examples: utf-8, utf-16le, windows-1252.",
                    quote(encoding));
  }
  return converter;
}

TextStream::TextStream(InputFile file, std::string encoding)
    : file_(std::move(file)),
      encoding_(encoding.empty() ? "UTF-8" : std::move(encoding)),
      source_converter_(nullptr, ucnv_close),
      target_converter_(open_converter("UTF-8")),
      input_buffer_(kBlockSize),
      pivot_buffer_(4096, u'\0'),
      pivot_source_(pivot_buffer_.data()),
      pivot_target_(pivot_buffer_.data()),
      output_buffer_(kBlockSize, '\0') {
  refill_input_buffer();
  UErrorCode status = U_ZERO_ERROR;
  int32_t bom_length = 0;
  if (const char* bom_encoding = ucnv_detectUnicodeSignature(
          input_buffer_.data(), static_cast<int32_t>(unconverted_bytes_.size()), &bom_length, &status)) {
    encoding_ = bom_encoding;
    unconverted_bytes_.remove_prefix(static_cast<size_t>(bom_length));
  }
  source_converter_ = open_converter(encoding_);
}

void TextStream::refill_input_buffer() {
  unconverted_bytes_ = {input_buffer_.data(), file_.read(input_buffer_)};
  is_last_block_ = unconverted_bytes_.size() < input_buffer_.size();
}

std::string_view TextStream::read_block() {
  std::string_view block;
  while (block.empty() && !is_finished_) {
    if (unconverted_bytes_.empty() && !is_last_block_) refill_input_buffer();
    UErrorCode status = U_ZERO_ERROR;
    const char* input = unconverted_bytes_.data();
    const char* input_end = input + unconverted_bytes_.size();
    char* output = output_buffer_.data();
    ucnv_convertEx(target_converter_.get(), source_converter_.get(), &output, output + output_buffer_.size(), &input,
                   input_end, pivot_buffer_.data(), &pivot_source_, &pivot_target_,
                   pivot_buffer_.data() + pivot_buffer_.size(), 0, static_cast<UBool>(is_last_block_), &status);
    unconverted_bytes_ = {input, input_end};
    block = {output_buffer_.data(), output};
    // `find` uses memchr, which is several times faster than `std::ranges::count` on lines of a post's length.
    for (size_t newline_offset = block.find('\n'); newline_offset != std::string_view::npos;
         newline_offset = block.find('\n', newline_offset + 1))
      ++line_number_;
    if (status == U_BUFFER_OVERFLOW_ERROR) break;
    if (U_FAILURE(status) != 0) {
      throw UserError(
          "{}, line {}: the bytes are not valid {}. Save the file as UTF-8, or specify its encoding, as in "
          "--encoding windows-1252.",
          name(), line_number_, encoding_);
    }
    is_finished_ = is_last_block_;
  }
  return block;
}

}  // namespace xmutest
