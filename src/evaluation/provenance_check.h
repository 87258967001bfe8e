#pragma once

#include "xmutest/evaluation/evaluator.h"

// Prevents scoring the predictions of one model with the faithfulness of another.

namespace xmutest {

/// Sets the benign labels of `model_label_set` from the provenance in `predictions`. Throws if they conflict.
void apply_recorded_benign_labels(const Predictions& predictions, LabelSet& model_label_set);

/// Throws if the `records` of `posts` come from another model than `predictions.model`. Compares fingerprints or, if
/// the records have none, the probabilities of a sample of the posts.
void check_same_model(const Predictions& predictions, std::span<const Post> posts,
                      std::span<const Explanation> records);

}  // namespace xmutest
