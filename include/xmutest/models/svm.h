#pragma once

#include <memory>

#include "xmutest/data/labeled_post.h"
#include "xmutest/training/validation.h"
#include "xmutest/util/files.h"

// A linear support vector machine on the TF-IDF of words and character n-grams.
namespace xmutest {

/// Trains an SVM with the penalty `svm_c`, calibrates it on `validation_posts`, and saves it to `path`.
ValidationResult train_svm(std::span<const LabeledPost> training_posts, std::span<const LabeledPost> validation_posts,
                           const LabelSet& label_set, double svm_c, Random random, const fs::path& path);

std::unique_ptr<Classifier> load_svm(const fs::path& path, LabelSet label_set);

}  // namespace xmutest
