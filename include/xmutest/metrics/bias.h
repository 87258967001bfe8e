#pragma once

#include <string>
#include <vector>

#include "xmutest/metrics/metric.h"
#include "xmutest/metrics/ranking.h"

namespace xmutest {

/// HateXplain's unintended-bias metrics, over the ten most frequent target groups.
class BiasMetrics {
 public:
  struct Post {
    bool is_harmful = false;
    double harmful_probability = 0;
    std::vector<std::string> target_groups;
  };
  struct Group {
    std::string name;
    size_t post_count = 0;
    /// Subgroup AUC, BPSN AUC and BNSP AUC.
    MetricValues metrics;
  };

  explicit BiasMetrics(std::span<const Post> posts);

  [[nodiscard]] std::vector<Group> compute_groups(SampleWeights weights = {}) const;
  /// Writes to `metrics` each bias metric's generalized mean (exponent -5) over the groups for which it is defined.
  void write_metrics(SampleWeights weights, MetricValues& metrics) const;

 private:
  std::vector<Group> groups_;
  std::vector<uint8_t> is_harmful_;
  /// Shape [group][post]: 1 if the post targets the group.
  std::vector<std::vector<uint8_t>> membership_masks_;
  Ranking ranking_;
};

}  // namespace xmutest
