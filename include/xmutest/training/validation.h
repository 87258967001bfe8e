#pragma once

#include "xmutest/data/labeled_post.h"
#include "xmutest/inference/classifier.h"
#include "xmutest/training/calibration.h"

// Evaluation, calibration and tuning on the validation set.
namespace xmutest {

struct ValidationResult {
  struct EvalMetrics {
    double loss = 0;
    double macro_f1 = 0;
  };

  EvalMetrics uncalibrated_metrics, calibrated_metrics;
  /// The mean over posts. Set only if the classifier has a rationale decoder and the posts have rationales.
  std::optional<double> token_f1;
  Calibration calibration;
};

/// Evaluates `classifier` on `posts`. Also fits a calibration for the class distribution of `training_posts`, unless
/// that is empty or a class is missing from `posts`.
ValidationResult validate_classifier(Classifier& classifier, std::span<const LabeledPost> posts,
                                     std::span<const LabeledPost> training_posts);

struct RationaleMetrics {
  /// Both are means over posts.
  double token_f1 = 0;
  double iou_f1 = 0;
  /// The number of predicted rationale words divided by the number of reference rationale words.
  double length_ratio = 0;
};

struct TuningResult {
  /// With fewer posts, the limit on the length ratio can reduce every rationale to a single word.
  static constexpr size_t kMinPostCount = 20;

  /// The number of harmful posts that have a rationale.
  size_t post_count = 0;
  /// The best metrics without the character n-gram tagger, and with it.
  RationaleMetrics head_only_metrics, interpolated_metrics;

  [[nodiscard]] bool has_enough_posts() const { return post_count >= kMinPostCount; }
};

/// Sets the hyperparameters of `rationale_decoder` to maximize mean token-F1 plus mean IOU-F1 on `posts`, subject to a
/// limit on the length ratio. Changes nothing if fewer than kMinPostCount posts are harmful and have a rationale.
TuningResult tune_rationale_decoder(RationaleDecoder& rationale_decoder, Classifier& classifier,
                                    std::span<const LabeledPost> posts);

}  // namespace xmutest
