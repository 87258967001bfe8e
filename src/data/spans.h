#pragma once

#include <expected>
#include <span>
#include <string>
#include <string_view>

#include "xmutest/text/words.h"

namespace xmutest {

/// The characters `[start, end)` of a post.
struct TextSpan {
  double start = 0;
  double end = 0;
  /// Those characters, if the annotation repeats them.
  std::string_view text;
};

/// Marks each word of which a span covers any character, or returns why the spans do not fit `post_text`.
/// Offsets count code points, as in Python. If that contradicts a span's `text`, they count UTF-16 units, as in
/// JavaScript, or bytes, and `end` may be inclusive: the first convention that fits every span applies.
std::expected<Mask, std::string> convert_spans_to_mask(std::span<const TextSpan> spans, std::string_view post_text);

}  // namespace xmutest
