#pragma once

#include "xmutest/recipes/train.h"

namespace xmutest {

struct TrainingData {
  Corpus training;
  Corpus validation;
  /// Empty if the validation posts were held out of the training file.
  std::string validation_file;
};

/// Reads the training and validation posts. `parent_manifest` belongs to the model that training continues from, or is
/// empty. Without `--val`, its validation posts are reused.
TrainingData read_training_data(const TrainOptions& options, const Manifest& parent_manifest);

/// Returns the label set of a new model, with its benign label, and relabels the posts with it.
LabelSet resolve_training_labels(TrainingData& data, const TrainOptions& options);

/// Relabels the posts with `label_set`, which belongs to the model that training continues from.
void align_training_labels(TrainingData& data, const TrainOptions& options, LabelSet label_set);

/// Removes the validation posts that are near-duplicates of training posts, or that `parent_manifest` lists as such.
void remove_leaked_posts(TrainingData& data, const Manifest& parent_manifest);

/// For `--targets`: replaces every training post's rationale by that file's for the same text, whatever the labels.
void load_targets(Corpus& training_corpus, const TrainOptions& options);

/// For `--rationales`: replaces the training file's rationales with that file's. A rationale is used only if both files
/// label the post harmful, since other rationales are not evidence of harm.
void load_rationales(TrainingData& data, const TrainOptions& options, const LabelSet& label_set);

}  // namespace xmutest
