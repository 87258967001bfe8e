#pragma once

#include <functional>
#include <span>
#include <vector>

// The interface between a neural model's pooled outputs and a non-neural classifier.
namespace xmutest {

struct LabeledFeatures {
  /// [num_examples][num_features].
  std::vector<std::vector<double>> features;
  std::vector<size_t> labels;
};

/// Maps a feature vector to class probabilities.
using FeatureClassifier = std::function<std::vector<double>(std::span<const double>)>;

}  // namespace xmutest
