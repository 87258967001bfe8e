#include "spans.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

enum class OffsetUnit : uint8_t { code_point, utf16, byte };

/// Maps each offset in `unit`, including the end of `post_text`, to the first byte of its character.
std::vector<size_t> map_offsets_to_bytes(std::string_view post_text, OffsetUnit unit) {
  std::vector<size_t> byte_offsets;
  byte_offsets.reserve(post_text.size() + 1);
  for (size_t offset = 0; offset < post_text.size(); ++offset) {
    const auto byte = static_cast<unsigned char>(post_text[offset]);
    if ((byte & 0xC0U) != 0x80U) {
      byte_offsets.push_back(offset);
      if (unit == OffsetUnit::utf16 && byte >= 0xF0U) byte_offsets.push_back(offset);  // A surrogate pair.
    } else if (unit == OffsetUnit::byte) {
      byte_offsets.push_back(byte_offsets.back());
    }
  }
  byte_offsets.push_back(post_text.size());
  return byte_offsets;
}

std::expected<Mask, std::string> mark_spans(std::span<const TextSpan> spans, std::string_view post_text,
                                            OffsetUnit unit, bool is_end_inclusive) {
  const std::vector<size_t> byte_offsets = map_offsets_to_bytes(post_text, unit);
  std::vector<int> span_depths(post_text.size() + 1);
  for (const auto& [start, annotated_end, text] : spans) {
    const double end = annotated_end + (is_end_inclusive ? 1 : 0);
    if (start < 0 || end < start || end >= static_cast<double>(byte_offsets.size()) || start != std::floor(start) ||
        end != std::floor(end)) {
      return std::unexpected(fmt::format("characters {} to {} are not within the post, which has {}", start, end,
                                         byte_offsets.size() - 1));
    }
    const size_t start_byte = byte_offsets[static_cast<size_t>(start)];
    const size_t end_byte = byte_offsets[static_cast<size_t>(end)];
    const std::string_view actual_text = post_text.substr(start_byte, end_byte - start_byte);
    if (!text.empty() && actual_text != text && normalize_casefold(actual_text) != normalize_casefold(text)) {
      return std::unexpected(fmt::format("characters {} to {} are {}, but the span's text is {}", start, end,
                                         quote(actual_text), quote(text)));
    }
    ++span_depths[start_byte];
    --span_depths[end_byte];
  }
  std::partial_sum(span_depths.begin(), span_depths.end(), span_depths.begin());
  Mask mask;
  for (const std::string_view word : split_words(post_text)) {
    const auto word_depths =
        std::span(span_depths).subspan(static_cast<size_t>(word.data() - post_text.data()), word.size());
    mask.push_back(std::ranges::max(word_depths) > 0 ? 1 : 0);
  }
  return mask;
}

}  // namespace

std::expected<Mask, std::string> convert_spans_to_mask(std::span<const TextSpan> spans, std::string_view post_text) {
  auto result = mark_spans(spans, post_text, OffsetUnit::code_point, /*is_end_inclusive=*/false);
  if (result || std::ranges::all_of(spans, [](const TextSpan& span) { return span.text.empty(); })) return result;
  for (const bool is_end_inclusive : {false, true}) {
    for (const OffsetUnit unit : {OffsetUnit::code_point, OffsetUnit::utf16, OffsetUnit::byte}) {
      if (auto mask = mark_spans(spans, post_text, unit, is_end_inclusive)) return mask;
    }
  }
  return result;
}

}  // namespace xmutest
