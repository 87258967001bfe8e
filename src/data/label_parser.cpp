#include "label_parser.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "literal.h"
#include "xmutest/data/labels.h"
#include "xmutest/text/words.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

bool contains_label(std::span<const std::string> labels, std::string_view label) {
  return std::ranges::contains(labels, normalize_label(label), normalize_label);
}

std::vector<std::string> trim_parts(auto&& parts) {
  std::vector<std::string> trimmed_parts;
  for (const auto& part : parts) {
    if (const std::string_view text = trim(std::string_view(part)); !text.empty()) trimmed_parts.emplace_back(text);
  }
  return trimmed_parts;
}

std::vector<std::string> get_list_items(const Literal& list, const std::string& cell) {
  std::vector<std::string> items;
  for (const Literal& item : list.items) {
    if (item.is_list() || !item.key.empty()) {
      throw UserError("the label {} is neither a name nor a list of names. Choose another column with --label-column.",
                      quote(cell));
    }
    items.push_back(item.text);
  }
  items = trim_parts(items);
  std::ranges::sort(items, {}, normalize_label);
  const size_t duplicate_count = std::ranges::unique(items, {}, normalize_label).size();
  items.resize(items.size() - duplicate_count);
  if (duplicate_count > 0 && items.size() > 1) {
    throw UserError(
        "the list {} repeats a label, so it holds votes or a one-hot vector. Write one label, or name a column of "
        "votes "
        "'annotators' and choose it with --label-column.",
        quote(cell));
  }
  return items;
}

std::string apply_threshold(const std::string& cell, double threshold) {
  if (const auto score = parse_numeric_label(cell)) return *score >= threshold ? kHarmfulLabel : kBenignLabel;
  throw UserError(
      "the label {} is not a number, which --label-threshold {} requires. Correct it, or pass --ignore-label.",
      quote(cell), threshold);
}

}  // namespace

LabelParser::LabelParser(LabelOptions options, std::vector<std::string> class_names,
                         std::vector<std::string> requested_benign_labels)
    : options_(std::move(options)),
      class_names_(std::move(class_names)),
      requested_benign_labels_(std::move(requested_benign_labels)) {}

ParsedLabel LabelParser::parse(const std::string& cell, const Origin& origin, size_t line) try {
  if (const auto cache_entry = cache_.find(cell); cache_entry != cache_.end()) return cache_entry->second;
  ParsedLabel parsed_label = parse_uncached_cell(cell);
  if (cache_.size() < kMaxClassCount) cache_.emplace(cell, parsed_label);
  return parsed_label;
} catch (const UserError& error) {
  throw UserError("{}: {}", origin.format_location(line), error.what());
}

bool LabelParser::is_ignored(const std::string& label) const {
  return contains_label(options_.ignored_labels, label) ||
         contains_label(options_.ignored_labels, apply_class_name(label));
}

std::string LabelParser::apply_class_name(const std::string& value) const {
  const std::optional<double> index = parse_numeric_label(value);
  if (class_names_.empty() || !index) return value;
  if (*index == -1) return "";
  if (*index >= 0 && *index < static_cast<double>(class_names_.size()))
    return class_names_[static_cast<size_t>(*index)];
  throw UserError("the label {} has no name in the file's metadata, which lists {}. Correct the label.", quote(value),
                  quote_values(class_names_));
}

std::vector<std::string> LabelParser::split_cell(const std::string& cell) const {
  if (cell.starts_with('[') || cell.starts_with('{')) {
    if (const auto list = parse_list(cell)) return get_list_items(*list, cell);
  }
  if (!options_.separator.empty()) return trim_parts(std::views::split(cell, options_.separator));
  // Without an option that selects among them, the parts of a cell stay one name.
  const bool has_label_selection = !options_.positive_label.empty() || !options_.label_priority.empty();
  return has_label_selection ? trim_parts(split_at(cell, ",;|")) : std::vector{cell};
}

std::string LabelParser::select_label(const std::vector<std::string>& labels, const std::string& cell) const {
  const bool is_one_vs_rest = !options_.positive_label.empty();
  const auto candidates =
      is_one_vs_rest ? std::vector{options_.positive_label} : trim_parts(split_at(options_.label_priority, ","));
  for (const std::string& candidate : candidates) {
    if (contains_label(labels, candidate)) return candidate;
  }
  for (const auto& [label, candidate] : std::views::cartesian_product(labels, candidates)) {
    if (!options_.separator.empty() || !contains_label_name(label, candidate)) continue;
    throw UserError(
        "the label {} contains {}. If it joins several labels, name what joins them with --label-separator; if it is "
        "one "
        "label, pass --label-separator ','.",
        quote(label), quote(candidate));
  }
  if (is_one_vs_rest) return negate_label(options_.positive_label);
  if (labels.size() > 1 && !candidates.empty())
    throw UserError("the labels {} are not in --dominant. Add one of them.", quote(cell));
  std::vector<std::string> sorted_labels = labels;
  std::ranges::sort(sorted_labels, {}, normalize_label);
  return fmt::to_string(fmt::join(sorted_labels, ","));
}

ParsedLabel LabelParser::parse_uncached_cell(const std::string& cell) const {
  using enum ParsedLabel::Status;
  if (contains_label(options_.ignored_labels, cell)) return {.status = ignored};
  if (is_missing_value(cell) && !contains_label(requested_benign_labels_, cell)) return {.status = missing};
  if (options_.threshold)
    return cell == "None" ? ParsedLabel{.status = missing}
                          : ParsedLabel{.label = apply_threshold(cell, *options_.threshold)};
  std::vector<std::string> labels;
  for (const std::string& value : split_cell(cell)) {
    if (is_ignored(value)) return {.status = ignored};
    if (const auto number = parse_numeric_label(value); number && *number != std::floor(*number)) {
      throw UserError(
          "the label {} is a score, not a class. Pass --label-threshold X to make scores from X up harmful{}.",
          quote(value), value.contains(',') ? ", or --label-separator ',' if it lists classes" : "");
    }
    std::string label = apply_class_name(value);
    if (!is_missing_value(label) || contains_label(requested_benign_labels_, label)) labels.push_back(std::move(label));
  }
  if (labels.empty()) return {.status = missing};
  return {.label = select_label(labels, cell)};
}

}  // namespace xmutest
