#include "tree_builder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace xmutest {

TreeBuilder::TreeBuilder(const LabeledFeatures& training_set, size_t num_labels)
    : labels_(training_set.labels), num_labels_(num_labels) {
  const size_t row_count = labels_.size();
  std::vector<std::pair<float, size_t>> sorted_entries(row_count);
  for (size_t feature = 0; feature < training_set.features.front().size(); ++feature) {
    for (size_t row = 0; row < row_count; ++row)
      sorted_entries[row] = {static_cast<float>(training_set.features[row][feature]), row};
    std::ranges::sort(sorted_entries, {}, [](const auto& entry) { return entry.first; });
    std::vector<uint8_t>& bin_indices = bin_indices_.emplace_back(row_count);
    std::vector<float>& bin_edges = bin_edges_.emplace_back();
    for (size_t rank = 0; rank < row_count; ++rank) {
      const auto [value, row] = sorted_entries[rank];
      bin_indices[row] = static_cast<uint8_t>(bin_edges.size());
      const bool is_bin_full = (rank + 1) * kBinCount >= (bin_edges.size() + 1) * row_count;
      if (rank + 1 < row_count && is_bin_full && value < sorted_entries[rank + 1].first) bin_edges.push_back(value);
    }
  }
}

// Minimizing the Gini impurity is maximizing the sum, over both children, of sum(class weight²) / child weight.
TreeBuilder::Split TreeBuilder::find_best_split(uint32_t feature, std::span<const Sample> samples,
                                                std::span<const float> class_weights,
                                                std::vector<float>& histogram) const {
  std::array<uint64_t, kBinCount / 64> occupied_bins{};
  for (const auto& [row, label, weight] : samples) {
    const size_t bin = bin_indices_[feature][row];
    histogram[bin * num_labels_ + label] += weight;
    occupied_bins[bin / 64] |= uint64_t{1} << bin % 64;
  }
  const float total_weight = std::reduce(class_weights.begin(), class_weights.end());
  Split best_split{.feature = feature};
  size_t previous_bin = kBinCount;  // Holds the cumulative sums.
  for (size_t bitset_word_index = 0; bitset_word_index < occupied_bins.size(); ++bitset_word_index) {
    for (uint64_t remaining_bits = occupied_bins[bitset_word_index]; remaining_bits != 0;
         remaining_bits &= remaining_bits - 1) {
      const size_t bin = 64 * bitset_word_index + static_cast<size_t>(std::countr_zero(remaining_bits));
      float weight = 0;
      float left_sum_of_squares = 0;
      float right_sum_of_squares = 0;
      for (size_t label = 0; previous_bin < kBinCount && label < num_labels_; ++label) {
        const float left_class_weight = std::exchange(histogram[previous_bin * num_labels_ + label], 0);
        histogram[bin * num_labels_ + label] += left_class_weight;
        weight += left_class_weight;
        left_sum_of_squares += left_class_weight * left_class_weight;
        right_sum_of_squares += (class_weights[label] - left_class_weight) * (class_weights[label] - left_class_weight);
      }
      const float score =
          weight > 0 ? left_sum_of_squares / weight + right_sum_of_squares / (total_weight - weight) : 0;
      if (score > best_split.score)
        best_split = {.score = score, .feature = feature, .bin = (previous_bin + bin - 1) / 2};
      previous_bin = bin;
    }
  }
  std::fill_n(&histogram[previous_bin * num_labels_], num_labels_, 0);
  return best_split;
}

Forest::Tree TreeBuilder::build_tree(Random random) const {
  std::vector<Sample> samples;
  samples.reserve(labels_.size());
  for (uint32_t row = 0; const size_t label : labels_) samples.push_back({row++, static_cast<uint32_t>(label), 0});
  for (size_t draw_index = 0; draw_index < samples.size(); ++draw_index)
    ++samples[random.next() % samples.size()].weight;
  std::erase_if(samples, [](const Sample& sample) { return sample.weight == 0; });

  std::vector<uint32_t> feature_indices(bin_indices_.size());
  std::ranges::iota(feature_indices, 0);
  const auto max_features = static_cast<size_t>(std::sqrt(feature_indices.size()));
  std::vector<float> histogram(kBinCount * num_labels_);
  Forest::Tree tree;
  for (std::vector<std::span<Sample>> node_samples{samples}; tree.size() < node_samples.size();) {
    const std::span<Sample> current_samples = node_samples[tree.size()];
    Forest::Node& node = tree.emplace_back(Forest::Node{.class_fractions = std::vector<float>(num_labels_)});
    for (const Sample& sample : current_samples) node.class_fractions[sample.label] += sample.weight;
    const float total_weight = std::reduce(node.class_fractions.begin(), node.class_fractions.end());
    Split best_split;
    const size_t feature_limit = std::ranges::max(node.class_fractions) == total_weight ? 0 : feature_indices.size();
    for (size_t candidate_index = 0;
         candidate_index < feature_limit && (candidate_index < max_features || best_split.score == 0);
         ++candidate_index) {
      std::swap(feature_indices[candidate_index],
                feature_indices[candidate_index + random.next() % (feature_indices.size() - candidate_index)]);
      best_split = std::ranges::max(
          best_split,
          find_best_split(feature_indices[candidate_index], current_samples, node.class_fractions, histogram), {},
          &Split::score);
    }
    for (float& fraction : node.class_fractions) fraction /= total_weight;
    if (best_split.score == 0) continue;
    node.feature = best_split.feature;
    node.threshold = bin_edges_[best_split.feature][best_split.bin];
    node.left_child = static_cast<uint32_t>(node_samples.size());
    const auto right_samples = std::ranges::partition(current_samples, [&](const Sample& sample) {
      return bin_indices_[best_split.feature][sample.row] <= best_split.bin;
    });
    node_samples.insert(node_samples.end(), {current_samples.first(current_samples.size() - right_samples.size()),
                                             current_samples.last(right_samples.size())});
  }
  return tree;
}

}  // namespace xmutest
