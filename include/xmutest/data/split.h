#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "xmutest/data/post.h"
#include "xmutest/util/random.h"

namespace xmutest {

enum class Split : uint8_t { train, val, test, none };
inline constexpr std::array<const char*, 3> kSplitNames{"train", "val", "test"};
/// The column that marks a file as one that `data split` wrote.
inline constexpr const char* kSplitColumn = "xmutest_split";

/// Two posts are duplicates if they have the same `get_duplicate_key` (near) or `canonicalize_text` (exact).
enum class DuplicateRule : uint8_t { near, exact };

/// Stratified split: assigns about `val_fraction` and `test_fraction` of each label's distinct texts, and the rest to
/// training. Duplicates share a split, and each label keeps at least one text in training. The result is independent of
/// the order of `posts`.
std::vector<Split> split_posts_randomly(std::span<const Post> posts, double val_fraction, double test_fraction,
                                        Random rng, DuplicateRule rule = DuplicateRule::near);

/// Stratified k-fold split, with folds that depend only on `rng`. The fold `test_fold` is the test split, and the
/// rest is divided by `split_posts_randomly`.
std::vector<Split> split_posts_by_folds(std::span<const Post> posts, size_t fold_count, size_t test_fold,
                                        double val_fraction, Random rng);

/// Parses a name such as "Training" or "dev". Returns `Split::none` for an unknown name.
Split parse_split(std::string_view name);

/// Moves each duplicate to the split of its first occurrence. Returns the number of posts moved.
size_t group_duplicates(std::span<const Post> posts, std::vector<Split>& split_assignments);

}  // namespace xmutest
