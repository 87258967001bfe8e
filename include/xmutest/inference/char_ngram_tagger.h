#pragma once

#include <span>
#include <vector>

#include "xmutest/data/labeled_post.h"
#include "xmutest/util/files.h"

namespace xmutest {

/// A logistic regression that predicts rationale words from hashed character n-grams and neighboring words. It
/// memorizes the insults in the training posts and their spelling variants, which an encoder learns slowly because they
/// split into many subword tokens.
class CharNgramTagger {
 public:
  /// Trains on the harmful posts that have a rationale.
  static CharNgramTagger train(std::span<const LabeledPost> posts, size_t benign_label, Random random);
  static CharNgramTagger load(const fs::path& path);
  void save(const fs::path& path) const;

  /// Returns, for each word, the log-odds that it belongs to the rationale.
  [[nodiscard]] std::vector<double> compute_logits(const WordSequence& words) const;

 private:
  static constexpr size_t kBucketCount = size_t{1} << 18U;

  /// Indexed by feature hash modulo kBucketCount.
  std::vector<float> weights_ = std::vector<float>(kBucketCount);
};

}  // namespace xmutest
