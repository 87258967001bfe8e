#pragma once

#include <span>
#include <string>
#include <vector>

#include "xmutest/data/explanation.h"
#include "xmutest/data/labels.h"
#include "xmutest/data/post.h"

// Maps the labels of a file to the classes of a model or of its results.

namespace xmutest {

/// Returns the index in `label_set` of each post's label. Throws at the first unknown label.
std::vector<size_t> get_label_indices(const Corpus& corpus, const LabelSet& label_set);

/// Returns the labels of `corpus`. If all are harmful, `absent_benign_name` is added as the benign class. Throws if the
/// benign class is unknown.
LabelSet get_corpus_label_set(const Corpus& corpus, const std::string& absent_benign_name = kBenignLabel);

/// Whether the evidence in `schema` makes a label benign that is harmful in `label_set`, or the reverse.
bool has_benign_conflict(const LabelSchema& schema, const LabelSet& label_set);

/// Maps each post's label to a class of `label_set`: by name or, if `is_binary`, to its benign or first harmful class.
/// If `label_set` has no benign class, it gets that of `corpus`. Throws if the two disagree, or if there is no evidence
/// that they number their classes the same way; `is_same_schema` asserts that they do.
void align_labels(Corpus& corpus, LabelSet& label_set, bool is_binary, bool is_same_schema = false);

/// Logs the labels that `--binary` merges into the harmful class, with their post counts.
void log_binarized_labels(const LabelSchema& schema, const LabelSet& source_label_set);

/// Returns the classes of the records' probabilities, else of their labels. The benign classes are
/// `requested_benign_labels`, else those in the records' provenance, else the one with a benign name. Throws if the
/// records disagree about them.
LabelSet get_predicted_label_set(std::span<const Explanation> records, std::span<const std::string> requested_benign);

/// Whether all labels in `records` are "harmful" or "benign", without probabilities, as in an LLM's results.
bool has_binary_labels(std::span<const Explanation> records);

}  // namespace xmutest
