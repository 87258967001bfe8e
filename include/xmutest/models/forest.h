#pragma once

#include "xmutest/inference/feature_vectors.h"
#include "xmutest/util/files.h"
#include "xmutest/util/random.h"

namespace xmutest {

/// A random forest of 100 trees. Each is fitted to a bootstrap sample, and splits by Gini impurity on the best of
/// sqrt(feature count) random features. It predicts the mean of its leaves' class fractions.
class Forest {
 public:
  struct Node {
    uint32_t feature = 0;
    /// Values up to and including this go to `left_child`, and others to the node at `left_child` + 1.
    float threshold = 0;
    /// 0 in a leaf.
    uint32_t left_child = 0;
    std::vector<float> class_fractions;
  };
  /// Nodes in breadth-first order.
  using Tree = std::vector<Node>;

  struct DepthResult {
    size_t max_depth = 0;
    double macro_f1 = 0;
  };

  static Forest fit(const LabeledFeatures& training_set, size_t num_labels, Random random, unsigned thread_count);
  static Forest load(const fs::path& path, size_t num_labels);
  void save(const fs::path& path) const;

  /// Prunes all trees to the depth with the highest macro-F1 on `validation_set`.
  DepthResult tune_depth(const LabeledFeatures& validation_set);
  [[nodiscard]] std::vector<double> predict_proba(std::span<const double> features, size_t max_depth = SIZE_MAX) const;

 private:
  std::vector<Tree> trees_;
};

}  // namespace xmutest
