#include "xmutest/metrics/bias.h"

#include <cmath>
#include <map>

namespace xmutest {
namespace {

std::vector<double> get_harmful_probabilities(std::span<const BiasMetrics::Post> posts) {
  std::vector<double> probabilities(posts.size());
  std::ranges::transform(posts, probabilities.begin(), &BiasMetrics::Post::harmful_probability);
  return probabilities;
}

}  // namespace

BiasMetrics::BiasMetrics(std::span<const Post> posts) : ranking_(get_harmful_probabilities(posts)) {
  constexpr size_t kMaxGroupCount = 10;
  std::map<std::string, size_t> post_counts_by_target;
  for (const Post& post : posts) {
    is_harmful_.push_back(post.is_harmful ? 1 : 0);
    for (const std::string& target : post.target_groups) ++post_counts_by_target[target];
  }
  for (const auto& [name, count] : post_counts_by_target) groups_.push_back({.name = name, .post_count = count});
  std::ranges::stable_sort(groups_, std::greater(), &Group::post_count);
  groups_.resize(std::min(groups_.size(), kMaxGroupCount));
  for (const Group& group : groups_) {
    auto& membership_mask = membership_masks_.emplace_back();
    for (const Post& post : posts)
      membership_mask.push_back(std::ranges::contains(post.target_groups, group.name) ? 1 : 0);
  }
}

std::vector<BiasMetrics::Group> BiasMetrics::compute_groups(SampleWeights weights) const {
  std::vector<Group> group_results = groups_;
  for (size_t group_index = 0; group_index < group_results.size(); ++group_index) {
    // The harmful posts inside or outside the group, against the benign ones inside or outside it.
    const auto compute_auc = [&](bool harmful_in_group, bool benign_in_group) {
      return ranking_.compute_roc_auc([&](size_t i) {
        const bool is_included =
            (membership_masks_[group_index][i] != 0) == (is_harmful_[i] != 0 ? harmful_in_group : benign_in_group);
        return BinaryCounts::from_label(is_harmful_[i] != 0, is_included ? weights[i] : 0);
      });
    };
    group_results[group_index].metrics[Metric::bias_subgroup] = compute_auc(true, true);
    group_results[group_index].metrics[Metric::bias_bpsn] = compute_auc(false, true);
    group_results[group_index].metrics[Metric::bias_bnsp] = compute_auc(true, false);
  }
  return group_results;
}

void BiasMetrics::write_metrics(SampleWeights weights, MetricValues& metrics) const {
  constexpr double kExponent = -5;
  const std::vector<Group> group_results = compute_groups(weights);
  for (const Metric metric : {Metric::bias_subgroup, Metric::bias_bpsn, Metric::bias_bnsp}) {
    RunningMean mean;
    for (const Group& group : group_results) {
      if (const auto auc = group.metrics[metric]) mean.add(std::pow(*auc, kExponent));
    }
    if (const auto value = mean.compute()) metrics[metric] = std::pow(*value, 1 / kExponent);
  }
}

}  // namespace xmutest
