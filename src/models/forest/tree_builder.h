#pragma once

#include "xmutest/models/forest.h"

namespace xmutest {

/// Builds decision trees on one training set. It quantizes each feature into 256 bins of equal count, so that a split
/// needs no sorting.
class TreeBuilder {
 public:
  TreeBuilder(const LabeledFeatures& training_set, size_t num_labels);

  /// Splits until every leaf is pure or cannot be split. Thread-safe.
  [[nodiscard]] Forest::Tree build_tree(Random random) const;

 private:
  static constexpr size_t kBinCount = 256;
  /// A training row, weighted by its count in the bootstrap sample.
  struct Sample {
    uint32_t row, label;
    float weight;
  };
  struct Split {
    /// Higher for a lower impurity, and 0 if there is no split.
    float score = 0;
    uint32_t feature = 0;
    /// The last bin that goes left.
    size_t bin = 0;
  };

  /// `histogram` is a scratch buffer of [kBinCount, num_labels], all zero between calls.
  [[nodiscard]] Split find_best_split(uint32_t feature, std::span<const Sample> samples,
                                      std::span<const float> class_weights, std::vector<float>& histogram) const;

  std::vector<size_t> labels_;
  size_t num_labels_;
  /// For each feature: each row's bin, and each bin's upper edge.
  std::vector<std::vector<uint8_t>> bin_indices_;
  std::vector<std::vector<float>> bin_edges_;
};

}  // namespace xmutest
