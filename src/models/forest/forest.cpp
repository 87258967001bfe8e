#include "xmutest/models/forest.h"

#include <atomic>
#include <future>

#include "tree_builder.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/inference/classifier.h"
#include "xmutest/metrics/classification.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr size_t kTreeCount = 100;
/// A stored node has its index in its tree, its feature, its threshold and its left child, followed by its class
/// fractions.
constexpr size_t kNodeFieldCount = 4;

void prune_tree(Forest::Tree& tree, size_t max_depth) {
  size_t level_begin = 0;
  size_t level_end = 1;  // The current level is [begin, end).
  for (size_t level = 0; level < max_depth && level_begin < level_end; ++level) {
    size_t next_level_end = level_end;
    for (size_t node_index = level_begin; node_index < level_end; ++node_index)
      next_level_end += tree[node_index].left_child == 0 ? 0U : 2U;
    level_begin = std::exchange(level_end, next_level_end);
  }
  tree.resize(level_end);
  for (size_t node_index = level_begin; node_index < level_end; ++node_index) tree[node_index].left_child = 0;
}

}  // namespace

Forest Forest::fit(const LabeledFeatures& training_set, size_t num_labels, Random random, unsigned thread_count) {
  const TreeBuilder builder(training_set, num_labels);
  Forest forest;
  forest.trees_.resize(kTreeCount);
  std::atomic<size_t> next_tree_index = 0;
  std::vector<std::future<void>> workers(thread_count);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t tree_index = next_tree_index++; tree_index < kTreeCount; tree_index = next_tree_index++)
        forest.trees_[tree_index] = builder.build_tree(random.fork(tree_index));
    });
  }
  for (auto& worker : workers) worker.get();
  return forest;
}

Forest::DepthResult Forest::tune_depth(const LabeledFeatures& validation_set) {
  DepthResult best_result{.macro_f1 = -1};
  // Ties go to the greatest depth, whose probabilities have the finest resolution.
  for (const size_t max_depth : {64U, 16U, 12U, 8U, 4U}) {
    std::vector<size_t> predicted_labels;
    predicted_labels.reserve(validation_set.features.size());
    for (const std::vector<double>& row : validation_set.features)
      predicted_labels.push_back(argmax(predict_proba(row, max_depth)));
    const double macro_f1 = ConfusionCounts(validation_set.labels, predicted_labels).compute_macro_f1().value_or(0);
    if (macro_f1 > best_result.macro_f1) best_result = {.max_depth = max_depth, .macro_f1 = macro_f1};
  }
  for (Tree& tree : trees_) prune_tree(tree, best_result.max_depth);
  return best_result;
}

std::vector<double> Forest::predict_proba(std::span<const double> features, size_t max_depth) const {
  std::vector<double> probabilities(trees_[0][0].class_fractions.size());
  for (const Tree& tree : trees_) {
    const Node* node = tree.data();
    for (size_t level = 0; level < max_depth && node->left_child != 0; ++level) {
      if (node->feature >= features.size()) {
        throw UserError(
            "the forest uses feature {}, but the model has {} features: the forest belongs to another model. Copy the "
            "model directory again.",
            node->feature, features.size());
      }
      node = &tree.at(node->left_child + (static_cast<float>(features[node->feature]) <= node->threshold ? 0 : 1));
    }
    for (size_t label = 0; const double fraction : node->class_fractions)
      probabilities[label++] += fraction / static_cast<double>(trees_.size());
  }
  return probabilities;
}

void Forest::save(const fs::path& path) const {
  std::vector<float> node_values;
  for (const Tree& tree : trees_) {
    for (float node_index = 0; const auto& [feature, threshold, left_child, class_fractions] : tree) {
      node_values.insert(node_values.end(),
                         {node_index++, static_cast<float>(feature), threshold, static_cast<float>(left_child)});
      node_values.append_range(class_fractions);
    }
  }
  save_safetensors(path, {{TensorToSave::from_values("nodes", node_values)}});
}

Forest Forest::load(const fs::path& path, size_t num_labels) {
  const std::vector<float> node_values = read_floats(path, "nodes", kNodeFieldCount + num_labels);
  Forest forest;
  for (std::span<const float> remaining_values = node_values; !remaining_values.empty();
       remaining_values = remaining_values.subspan(kNodeFieldCount + num_labels)) {
    if (remaining_values[0] == 0 || forest.trees_.empty()) forest.trees_.emplace_back();
    const auto class_fractions = remaining_values.subspan(kNodeFieldCount, num_labels);
    forest.trees_.back().push_back(
        {.feature = static_cast<uint32_t>(remaining_values[1]),
         .threshold = remaining_values[2],
         .left_child = remaining_values[3] > remaining_values[0] ? static_cast<uint32_t>(remaining_values[3]) : 0,
         .class_fractions = {class_fractions.begin(), class_fractions.end()}});
  }
  return forest;
}

}  // namespace xmutest
