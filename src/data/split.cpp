#include "xmutest/data/split.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <unordered_map>

#include "xmutest/data/labels.h"

namespace xmutest {

namespace {

/// The indices of the posts that are duplicates of one text.
using DuplicateGroup = std::vector<size_t>;

/// Returns the duplicate groups of each label, in an order that is independent of the order of `posts`.
std::map<std::string, std::vector<DuplicateGroup>> group_by_label(std::span<const Post> posts, DuplicateRule rule) {
  struct Group {
    std::string min_hash;
    std::string label;
    DuplicateGroup indices;
  };
  std::unordered_map<std::string, Group> groups;
  for (size_t i = 0; i < posts.size(); ++i) {
    const std::string hash = hash_post(posts[i].text);
    Group& group = groups[rule == DuplicateRule::near ? get_duplicate_key(posts[i].text) : hash];
    if (group.indices.empty() || hash < group.min_hash) group.min_hash = hash;
    group.label = std::max(group.label, normalize_label(posts[i].label));
    group.indices.push_back(i);
  }
  auto sorted_groups = groups | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
  std::ranges::sort(sorted_groups, {}, &Group::min_hash);
  std::map<std::string, std::vector<DuplicateGroup>> strata;
  for (Group& group : sorted_groups) strata[group.label].push_back(std::move(group.indices));
  return strata;
}

}  // namespace

std::vector<Split> split_posts_randomly(std::span<const Post> posts, double val_fraction, double test_fraction,
                                        Random rng, DuplicateRule rule) {
  std::vector<Split> split_assignments(posts.size(), Split::train);
  for (auto& [label, groups] : group_by_label(posts, rule)) {
    rng.shuffle(groups);
    size_t assigned_count = 0;
    for (const auto& [split, fraction] : {std::pair{Split::val, val_fraction}, {Split::test, test_fraction}}) {
      if (fraction == 0) continue;
      const auto requested_count = static_cast<size_t>(std::lround(fraction * static_cast<double>(groups.size())));
      for (const size_t end = std::min(assigned_count + std::max<size_t>(requested_count, 1), groups.size() - 1);
           assigned_count < end; ++assigned_count) {
        for (const size_t index : groups[assigned_count]) split_assignments[index] = split;
      }
    }
  }
  return split_assignments;
}

std::vector<Split> split_posts_by_folds(std::span<const Post> posts, size_t fold_count, size_t test_fold,
                                        double val_fraction, Random rng) {
  std::vector<Split> split_assignments(posts.size(), Split::train);
  for (size_t assigned_count = 0; auto& [label, groups] : group_by_label(posts, DuplicateRule::near)) {
    rng.shuffle(groups);
    for (const DuplicateGroup& duplicate_group : groups) {
      if (assigned_count++ % fold_count != test_fold) continue;
      for (const size_t index : duplicate_group) split_assignments[index] = Split::test;
    }
  }
  std::vector<Post> remaining_posts;
  for (size_t i = 0; i < posts.size(); ++i) {
    if (split_assignments[i] == Split::train)
      remaining_posts.push_back({.text = posts[i].text, .label = posts[i].label});
  }
  const std::vector<Split> remaining_assignments =
      split_posts_randomly(remaining_posts, val_fraction, 0, rng.fork(test_fold));
  for (auto assignment = remaining_assignments.begin(); Split& split : split_assignments) {
    if (split == Split::train) split = *assignment++;
  }
  return split_assignments;
}

Split parse_split(std::string_view name) {
  const std::string key = normalize_column_name(name);
  if (key == "train" || key == "training") return Split::train;
  if (key == "val" || key == "valid" || key == "validation" || key == "dev" || key == "development") return Split::val;
  return key == "test" || key == "testing" ? Split::test : Split::none;
}

size_t group_duplicates(std::span<const Post> posts, std::vector<Split>& split_assignments) {
  std::unordered_map<std::string, Split> first_split_by_key;
  size_t moved_count = 0;
  for (size_t i = 0; i < posts.size(); ++i) {
    if (split_assignments[i] == Split::none || trim(posts[i].text).empty()) continue;
    const Split first_split =
        first_split_by_key.try_emplace(get_duplicate_key(posts[i].text), split_assignments[i]).first->second;
    if (std::exchange(split_assignments[i], first_split) != first_split) ++moved_count;
  }
  return moved_count;
}

}  // namespace xmutest
