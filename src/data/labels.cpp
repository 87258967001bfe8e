#include "xmutest/data/labels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "xmutest/io/table.h"
#include "xmutest/text/unicode.h"
#include "xmutest/text/words.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {

double round_for_output(double value) {
  return std::round(value * 1e8) / 1e8;
}

std::string find_majority_label(std::span<const std::string> votes) {
  std::map<std::string, size_t> vote_counts;
  for (const std::string& vote : votes) {
    if (2 * ++vote_counts[normalize_label(vote)] > votes.size()) return vote;
  }
  return "";
}

LabelSet::LabelSet(std::vector<std::string> names) : names_(std::move(names)) {
  for (const std::string& name : names_) {
    if (name.empty() || !index_by_key_.try_emplace(normalize_label(name), index_by_key_.size()).second) {
      throw UserError("class names must be non-empty and distinct, but they are {}.", quote_values(names_));
    }
  }
}

LabelSet LabelSet::from_label_counts(const std::map<std::string, size_t>& label_counts) {
  std::map<std::string, std::map<std::string, size_t>> spelling_counts_by_key;
  for (const auto& [label, count] : label_counts)
    spelling_counts_by_key[normalize_label(label)][strip_zero_decimals(normalize_nfc(trim(label)))] += count;
  std::vector<std::string> names;
  names.reserve(spelling_counts_by_key.size());
  for (const auto& [key, counts] : spelling_counts_by_key) {
    names.push_back(std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first);
  }
  return LabelSet(std::move(names));
}

std::optional<size_t> LabelSet::find(std::string_view label) const {
  // Fast path: most labels match a class name exactly, and a few comparisons cost less than `normalize_label`.
  const auto leading_names = names_ | std::views::take(8);
  if (const auto name_iterator = std::ranges::find(leading_names, label); name_iterator != leading_names.end())
    return static_cast<size_t>(name_iterator - leading_names.begin());
  const auto it = index_by_key_.find(normalize_label(label));
  return it == index_by_key_.end() ? std::nullopt : std::optional(it->second);
}

bool LabelSet::has_placeholder_names() const {
  return std::ranges::all_of(names_, [](const std::string& name) { return name.starts_with("LABEL_"); });
}

bool LabelSet::has_same_names(const LabelSet& other) const {
  return std::ranges::equal(std::views::keys(index_by_key_), std::views::keys(other.index_by_key_));
}

void LabelSet::check_size(std::string_view source_name) const {
  if (size() <= kMaxClassCount) return;
  throw UserError(
      "{} has {} different labels ({}), and the limit is {}. Choose a column of categories with --label-column, or "
      "pass --label-threshold for scores.",
      source_name, size(), quote_values(names_), kMaxClassCount);
}

bool LabelSet::set_benign_labels(std::span<const std::string> labels) {
  std::vector<size_t> indices;
  for (const std::string& label : labels) {
    if (const auto index = find(label); index && !std::ranges::contains(indices, *index)) indices.push_back(*index);
  }
  if (indices.empty()) return false;
  benign_indices_ = std::move(indices);
  return true;
}

void LabelSet::resolve_benign_labels(std::span<const std::string> requested_labels) {
  if (!requested_labels.empty() && !set_benign_labels(requested_labels))
    throw UserError("--benign {} is not one of the classes, {}.", quote_values(requested_labels), quote_values(names_));
  if (get_benign_index()) return;
  std::vector<std::string> candidates;
  std::ranges::copy_if(names_, std::back_inserter(candidates), [](const std::string& name) {
    return is_benign_name(name) || (parse_yes_no(name) == false && !parse_numeric_label(name));
  });
  if (candidates.size() == 1) set_benign_labels(candidates);
}

std::optional<size_t> LabelSet::get_benign_index() const {
  return benign_indices_.empty() ? std::nullopt : std::optional(benign_indices_.front());
}

bool LabelSet::is_benign(size_t index) const {
  return std::ranges::contains(benign_indices_, index);
}

bool LabelSet::is_benign_label(std::string_view label) const {
  const auto index = find(label);
  return index && is_benign(*index);
}

std::vector<std::string> LabelSet::get_benign_names() const {
  return benign_indices_ | std::views::transform([&](size_t index) { return names_[index]; }) |
         std::ranges::to<std::vector>();
}

double LabelSet::get_harm_probability(std::span<const double> probabilities) const {
  static_cast<void>(require_benign_index());
  double sum = 0;
  for (size_t i = 0; i < probabilities.size(); ++i) sum += is_benign(i) ? 0 : probabilities[i];
  return round_for_output(sum);
}

size_t LabelSet::require_benign_index() const {
  if (!benign_indices_.empty()) return benign_indices_.front();
  if (has_placeholder_names()) {
    throw UserError(
        "the model's classes have no names ({}). Name them in that order, as the data spells them: "
        "--labels normal,hate.",
        quote_values(names_));
  }
  throw UserError("cannot tell which of the labels {} means that a post is harmless. Name it with --benign.",
                  quote_values(names_));
}

LabelSet LabelSet::merge_classes(bool is_binary) const {
  const size_t first_benign_index = require_benign_index();
  if (is_binary && size() - benign_indices_.size() != 1) return make_binary_label_set(names_[first_benign_index]);
  std::vector<std::string> names;
  for (size_t i = 0; i < size(); ++i) {
    if (i == first_benign_index || !is_benign(i)) names.push_back(names_[i]);
  }
  LabelSet merged_label_set(std::move(names));
  merged_label_set.set_benign_labels(get_benign_names());
  return merged_label_set;
}

LabelSet LabelSet::make_binary_label_set(const std::string& benign_name) {
  LabelSet label_set({benign_name, kHarmfulLabel});
  label_set.benign_indices_ = {0};
  return label_set;
}

size_t LabelSet::get_binary_class_index(bool is_benign_class) const {
  const size_t first_benign_index = require_benign_index();
  if (is_benign_class) return first_benign_index;
  for (size_t i = 0; i < size(); ++i) {
    if (!is_benign(i)) return i;
  }
  throw UserError("all the classes, {}, are benign. Remove one from --benign.", quote_values(names_));
}

void LabelSet::log_benign_label() const {
  if (!get_benign_index()) return;
  std::vector<std::string> harmful_names = names_;
  std::erase_if(harmful_names, [&](const std::string& name) { return is_benign_label(name); });
  log_info_once("Taking {} as benign{}; --benign changes that.", quote_values(get_benign_names()),
                harmful_names.empty() ? "" : fmt::format(" and {} as harmful", quote_values(harmful_names)));
}

}  // namespace xmutest
