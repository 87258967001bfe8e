#include <algorithm>
#include <regex>
#include <sstream>

#include "xmutest/commands/split_writer.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

std::vector<Split> assign_splits_by_column(const Corpus& corpus, const std::string& name) {
  const auto column = std::ranges::find(corpus.columns, normalize_column_name(name), normalize_column_name);
  if (column == corpus.columns.end()) {
    throw UserError("{} has no column {}, which --column names. Its columns are {}.", corpus.name(), quote(name),
                    quote_values(corpus.columns));
  }
  const auto column_index = static_cast<size_t>(column - corpus.columns.begin());
  std::vector<Split> split_assignments;
  for (const Post& post : corpus.posts) {
    const std::string value = column_index < post.cells.size() ? post.cells[column_index] : "";
    split_assignments.push_back(parse_split(value));
    if (split_assignments.back() == Split::none)
      throw UserError("{}: {} is {}, not train, val or test.", corpus.format_location(post), quote(*column),
                      quote(value));
  }
  return split_assignments;
}

/// Parses `ranges` such as "train=1-4000,test=4001-". Unnamed ranges are assigned to train, val and test in order.
std::vector<Split> assign_splits_by_row_ranges(const Corpus& corpus, const std::string& ranges) {
  const std::regex pattern(R"( *(?:(\w+)[=:])?(\d{1,9})-(\d{0,9}) *)");
  std::vector<Split> split_assignments(corpus.posts.size(), Split::none);
  std::istringstream range_stream(ranges);
  size_t range_index = 0;
  for (std::string range; std::getline(range_stream, range, ','); ++range_index) {
    std::smatch match;
    const bool is_valid = std::regex_match(range, match, pattern);
    const Split split =
        match[1].matched ? parse_split(match.str(1)) : static_cast<Split>(std::min<size_t>(range_index, 3));
    if (!is_valid || split == Split::none)
      throw UserError("--rows: {} is not a range such as train=1-4000 or test=4001-.", quote(range));
    const size_t first_row = std::stoul(match[2]);
    const size_t last_row = match.length(3) == 0 ? split_assignments.size() : std::stoul(match[3]);
    if (first_row < 1 || first_row > last_row || last_row > split_assignments.size()) {
      throw UserError("--rows: {} is not within the posts of {}, which are 1 to {}.", quote(range), corpus.name(),
                      split_assignments.size());
    }
    for (size_t row = first_row; row <= last_row; ++row) {
      if (std::exchange(split_assignments[row - 1], split) != Split::none)
        throw UserError("--rows: post {} is in two ranges.", row);
    }
  }
  return split_assignments;
}

std::vector<Split> assign_splits(const Corpus& corpus, const SplitOptions& options) {
  if (options.split_column.empty() && options.row_ranges.empty() && options.split_file.empty()) {
    return split_posts_randomly(corpus.posts, options.validation_fraction, options.test_fraction,
                                Random(static_cast<uint64_t>(options.seed)));
  }
  std::vector<Split> requested_splits =
      !options.split_column.empty() ? assign_splits_by_column(corpus, options.split_column)
      : !options.row_ranges.empty() ? assign_splits_by_row_ranges(corpus, options.row_ranges)
                                    : assign_splits_from_file(corpus, options.split_file);
  std::vector<Split> grouped_splits = requested_splits;
  const size_t moved_count = group_duplicates(corpus.posts, grouped_splits);
  if (moved_count > 0 && (options.keeps_exact_split || !options.split_file.empty())) {
    log_warning("{} posts have a duplicate in another split. The split is written as it was given.", moved_count);
    return requested_splits;
  }
  if (moved_count > 0)
    log_info("Moved {} duplicates to the split of their first copy; --exact leaves them.", moved_count);
  return grouped_splits;
}

}  // namespace

void SplitOptions::register_options(Options& options) {
  options.add("posts", input_path, "FILE", "A table of posts").mark_positional().mark_input();
  output.register_options(options);
  options.add("val", validation_fraction, "Fraction of each label for validation").set_range(0, 1);
  options.add("test", test_fraction, "Fraction of each label for testing").set_range(0, 1);
  options.add("seed", seed, "Random seed for the split").set_range(0, 2147483647);
  options.add("column", split_column, "NAME", "Split by this column, whose values are train, val or test");
  options.add("rows", row_ranges, "RANGES", "Split by row numbers, as in train=1-4000,test=4001-");
  options.add("split-file", split_file, "FILE", "Split exactly by a JSON object of id lists, in HateXplain's format")
      .mark_input();
  options.add("exact", keeps_exact_split, "With --column or --rows: allow duplicates in different splits");
  register_benign_option(options, benign_labels);
  read_options.register_options(options);
  read_options.register_annotation_options(options);
}

SplitResult split_data(const SplitOptions& options) {
  if (std::ranges::count(std::array{options.split_column, options.row_ranges, options.split_file}, "") < 2) {
    throw UserError("--column, --rows and --split-file each give a whole split. Choose one.");
  }
  if (options.validation_fraction + options.test_fraction >= 1)
    throw UserError("--val and --test leave nothing for training. Lower them.");
  Dataset dataset(options.input_path, options.read_options, options.benign_labels);
  if (options.read_options.is_binary && dataset.corpus.has_labels) {
    LabelSet label_set = get_corpus_label_set(dataset.corpus).merge_classes(/*is_binary=*/true);
    align_labels(dataset.corpus, label_set, /*is_binary=*/true);
  }
  const std::vector<Split> split_assignments = assign_splits(dataset.corpus, options);
  return SplitDirectory(options.output, options.input_path).write(dataset, split_assignments);
}

}  // namespace xmutest
