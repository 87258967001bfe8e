#include "xmutest/evaluation/reference_dataset.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "xmutest/data/target_groups.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

size_t get_required_column(const Table& table, const std::string& name, const char* flag) {
  if (const auto column = find_column(table, name)) return *column;
  throw UserError("{} has no column {}, which {} names. Its columns are {}.", table.name(), quote(name), flag,
                  quote_values(table.columns()));
}

std::optional<size_t> find_targets_column(const Table& table, const std::string& requested_column) {
  if (!requested_column.empty()) return get_required_column(table, requested_column, "--targets-column");
  for (const char* name : {"targets", "target_groups", "target_ident", "annotators"}) {
    if (const auto column = find_column(table, name)) return column;
  }
  return std::nullopt;
}

}  // namespace

ReferenceDataset::ReferenceDataset(const std::string& path, const ScoringOptions& options) {
  constexpr size_t kMaxSliceCount = 200;
  PostReader reader(
      path, options.read_options,
      {.read_annotations = true, .keep_cells = true, .requested_benign_labels = options.model.benign_labels});
  corpus = reader.read_all_posts();
  drop_blank_posts(corpus);
  const auto slice_column = options.slice_column.empty()
                                ? std::nullopt
                                : std::optional(get_required_column(reader.table(), options.slice_column, "--by"));
  const auto group_column = find_targets_column(reader.table(), options.targets_column);
  // As with labels, `Women` and `women`, or `1` and `1.0`, are one value. It keeps its first spelling.
  std::map<std::string, std::string> slice_names{{"", "(blank)"}};
  std::map<std::string, std::string> group_names;
  const auto get_canonical_spelling = [](auto& names, std::string_view value) {
    return names.try_emplace(normalize_label(value), trim(value)).first->second;
  };
  for (Post& post : corpus.posts) {
    const Row row{.cells = std::move(post.cells)};
    if (slice_column) slices.push_back(get_canonical_spelling(slice_names, get_cell(row, slice_column)));
    if (!group_column) continue;
    for (std::string& group : target_groups.emplace_back(parse_target_groups(get_cell(row, group_column))))
      group = get_canonical_spelling(group_names, group);
  }
  if (const size_t slice_count = std::set(slices.begin(), slices.end()).size(); slice_count > kMaxSliceCount) {
    throw UserError(
        "{}: the column {} has {} different values, and --by takes at most {}. Choose a column of categories.",
        corpus.name(), quote(options.slice_column), slice_count, kMaxSliceCount);
  }
}

std::string ReferenceDataset::compute_hash() const {
  std::multiset<std::string> hashes;
  for (const Post& post : corpus.posts) hashes.insert(hash_post(post.text));
  return compute_sha256(fmt::to_string(fmt::join(hashes, ""))).substr(0, 16);
}

}  // namespace xmutest
