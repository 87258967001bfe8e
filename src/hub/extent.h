#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

namespace xmutest {

/// A weight file is malformed or inconsistent. The caller adds the file name to the message.
class CorruptFileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Returns `a * b + c` for untrusted sizes. Throws CorruptFileError on a negative argument or on overflow.
inline int64_t compute_checked_size(int64_t a, int64_t b, int64_t c = 0) {
  int64_t size = 0;
  if (a < 0 || b < 0 || c < 0 || __builtin_mul_overflow(a, b, &size) || __builtin_add_overflow(size, c, &size)) {
    throw CorruptFileError("a size is out of range");
  }
  return size;
}

inline int64_t compute_extent(std::span<const int64_t> shape, std::span<const int64_t> strides) {
  if (shape.size() != strides.size()) throw CorruptFileError("a tensor's shape and strides differ in length");
  int64_t extent = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (compute_checked_size(shape[i], 1) == 0) return 0;
    extent = compute_checked_size(shape[i] - 1, strides[i], extent);
  }
  return extent;
}

}  // namespace xmutest
