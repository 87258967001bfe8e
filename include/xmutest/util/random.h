#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace xmutest {

/// A seeded pseudorandom generator (SplitMix64). Unlike the standard distributions, its output is identical in every
/// build.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  /// Returns a uniform sample from [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }

  /// Returns an independent generator that depends only on the current state and `key`.
  [[nodiscard]] Random fork(uint64_t key) const { return Random(Random(state_).next() ^ Random(~key).next()); }

  template <class T>
  void shuffle(std::vector<T>& values) {
    for (uint64_t remaining_count = values.size(); remaining_count > 1; --remaining_count)
      std::swap(values[remaining_count - 1], values[next() % remaining_count]);
  }

 private:
  uint64_t state_;
};

}  // namespace xmutest
