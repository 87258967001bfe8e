#include "xmutest/data/explanation.h"

#include <algorithm>

namespace xmutest {
namespace {

std::optional<bool> is_harmful_label(const std::string& label, const LabelSet& label_set) {
  if (label_set.get_benign_index() && label_set.find(label)) return !label_set.is_benign_label(label);
  if (is_benign_name(label) || is_harmful_name(label)) return is_harmful_name(label);
  return std::nullopt;
}

}  // namespace

std::optional<bool> is_harmful(const Explanation& record, const LabelSet& label_set) {
  if (!label_set.get_benign_index() || record.probabilities.size() != label_set.size())
    return is_harmful_label(record.label, label_set);
  std::vector<double> probabilities(label_set.size());
  for (const auto& [name, probability] : record.probabilities) {
    const std::optional<size_t> index = label_set.find(name);
    if (!index) return is_harmful_label(record.label, label_set);
    probabilities[*index] = probability;
  }
  const std::optional<size_t> label_index = label_set.find(record.label);
  if (label_index && probabilities[*label_index] < std::ranges::max(probabilities))
    return !label_set.is_benign(*label_index);
  return label_set.is_harmful(probabilities);
}

std::optional<bool> explains_harmful_class(const Explanation& record, const LabelSet& label_set) {
  return record.targets_harmful_class() || record.label.empty() ? is_harmful(record, label_set)
                                                                : is_harmful_label(record.label, label_set);
}

}  // namespace xmutest
