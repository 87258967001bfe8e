#include "xmutest/data/label_schema.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "xmutest/text/words.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

constexpr size_t kExampleCount = 2;

std::vector<std::string> filter_names(const LabelSet& label_set, const auto& predicate) {
  return label_set.names() | std::views::filter(predicate) | std::ranges::to<std::vector>();
}

bool is_yes_no(const std::string& label) {
  return parse_yes_no(label).has_value();
}

}  // namespace

void LabelSchema::add_post(const std::string& label, std::string_view text, bool has_rationale) {
  Statistics& statistics = spelling_statistics_[label];
  ++statistics.post_count;
  statistics.rationale_post_count += has_rationale ? 1 : 0;
  if (statistics.examples.size() < kExampleCount && !trim(text).empty()) statistics.examples.push_back(quote(text));
}

bool LabelSchema::is_possible_placeholder(std::string_view label) {
  return label == "None" || (label.starts_with("-1") && normalize_label(label) == "-1");
}

void LabelSchema::remove_placeholders() {
  std::map<std::string, size_t> non_placeholder_counts;
  for (const auto& [label, statistics] : spelling_statistics_) {
    if (!is_possible_placeholder(label)) non_placeholder_counts[label] = statistics.post_count;
  }
  const LabelSet non_placeholder_labels = LabelSet::from_label_counts(non_placeholder_counts);
  const bool is_yes_no_column = non_placeholder_labels.size() == 2 &&
                                std::ranges::all_of(non_placeholder_labels.names(), is_yes_no) &&
                                get_column_polarity(source_.column_name);
  const bool are_labels_numeric =
      non_placeholder_labels.size() >= 2 && std::ranges::all_of(non_placeholder_labels.names(), [](const auto& name) {
        return is_yes_no(name) || parse_numeric_label(name);
      });
  std::erase_if(spelling_statistics_, [&](const auto& entry) {
    const auto& [label, statistics] = entry;
    if (!is_possible_placeholder(label) || !(label == "None" ? are_labels_numeric : is_yes_no_column) ||
        std::ranges::contains(source_.requested_benign_labels, normalize_label(label), normalize_label)) {
      return false;
    }
    unlabeled_counts_[normalize_label(label)] += statistics.post_count;
    return true;
  });
}

void LabelSchema::finish(Source source) {
  source_ = std::move(source);
  remove_placeholders();
  // A label that occurs only on blank posts is not a class.
  std::set<std::string> label_keys;
  for (const auto& [label, statistics] : spelling_statistics_) {
    if (!statistics.examples.empty()) label_keys.insert(normalize_label(label));
  }
  std::map<std::string, size_t> label_counts;
  for (const auto& [label, statistics] : spelling_statistics_) {
    if (label_keys.contains(normalize_label(label))) label_counts[label] = statistics.post_count;
  }
  label_set_ = LabelSet::from_label_counts(label_counts);
  statistics_.resize(label_set_.size());
  for (const std::string& label : std::views::keys(label_counts)) {
    const Statistics& spelling_statistics = spelling_statistics_.at(label);
    Statistics& class_statistics = statistics_[label_set_.find(label).value_or(0)];
    class_statistics.post_count += spelling_statistics.post_count;
    class_statistics.rationale_post_count += spelling_statistics.rationale_post_count;
    class_statistics.examples.append_range(spelling_statistics.examples |
                                           std::views::take(kExampleCount - class_statistics.examples.size()));
  }
  spelling_statistics_.clear();
  if (label_set_.size() > 0) infer_benign_labels();
}

// Benign posts often have spurious rationales, so a label counts as having none at a tenth of the highest rate or less.
std::vector<std::string> LabelSchema::find_labels_without_rationales() const {
  const auto get_rationale_rate = [](const Statistics& statistics) {
    return static_cast<double>(statistics.rationale_post_count) / static_cast<double>(statistics.post_count);
  };
  const double max_rationale_rate = std::ranges::max(statistics_ | std::views::transform(get_rationale_rate));
  std::vector<std::string> labels;
  for (const auto& [name, statistics] : std::views::zip(label_set_.names(), statistics_)) {
    if (get_rationale_rate(statistics) <= max_rationale_rate / 10) labels.push_back(name);
  }
  return labels;
}

std::vector<LabelSchema::Candidate> LabelSchema::collect_candidates() const {
  if (source_.is_one_vs_rest) return {{Evidence::option, source_.declared_benign_labels}};
  std::vector<Candidate> candidates;
  if (!source_.declared_benign_labels.empty())
    candidates.push_back({Evidence::declaration, source_.declared_benign_labels});
  const auto benign_names = filter_names(label_set_, is_benign_name);
  // Several benign names are ambiguous and require --benign: `neutral` or `none` can mean "undecided".
  if (benign_names.size() > 1) return candidates;
  if (!benign_names.empty() || std::ranges::all_of(label_set_.names(), is_harmful_name))
    candidates.push_back({Evidence::label_name, benign_names});
  const std::optional<bool> polarity = get_column_polarity(source_.column_name);
  if (polarity && std::ranges::all_of(label_set_.names(), is_yes_no)) {
    const auto is_benign_value = [&](const std::string& name) { return parse_yes_no(name) != polarity; };
    candidates.push_back({Evidence::column_name, filter_names(label_set_, is_benign_value)});
  }
  const auto labels_without_rationales = find_labels_without_rationales();
  // If there is no benign class, missing rationales on a harmful class are not evidence.
  const bool is_all_harmful = !candidates.empty() && candidates.front().labels.empty();
  if (label_set_.size() > 1 && labels_without_rationales.size() == 1 && !is_all_harmful)
    candidates.push_back({Evidence::rationales, labels_without_rationales});
  if (!candidates.empty()) return candidates;
  if (label_set_.size() == 1 && labels_without_rationales.empty()) return {{Evidence::rationales, {}}};
  LabelSet name_based_labels = label_set_;
  name_based_labels.resolve_benign_labels();
  if (name_based_labels.get_benign_index() && polarity.value_or(source_.is_generic_column))
    return {{Evidence::negative_value, name_based_labels.get_benign_names()}};
  return {};
}

void LabelSchema::infer_benign_labels() {
  std::vector<std::string> requested_labels;
  for (const std::string& label : source_.requested_benign_labels) {
    const auto is_requested = [&](const std::string& name) {
      return normalize_label(get_stored_label(name)) == normalize_label(label);
    };
    const auto numeric_match = std::ranges::find_if(label_set_.names(), is_requested);
    requested_labels.push_back(label_set_.find(label) || numeric_match == label_set_.names().end() ? label
                                                                                                   : *numeric_match);
  }
  if (label_set_.set_benign_labels(requested_labels)) {
    evidence_ = Evidence::option;
    std::erase_if(requested_labels, [&](const std::string& label) { return label_set_.find(label).has_value(); });
    if (!requested_labels.empty())
      log_warning("{}: no post has the label {} of --benign.", source_.file_name, quote_values(requested_labels));
    return;
  }

  const std::vector<Candidate> candidates = collect_candidates();
  if (candidates.empty()) return;
  LabelSet inferred_label_set = label_set_;
  const Candidate& primary_candidate = candidates.front();
  const bool has_benign_label = inferred_label_set.set_benign_labels(primary_candidate.labels);
  // A misspelled --benign must not fall back to inference.
  if (has_benign_label && !requested_labels.empty()) return;
  for (const Candidate& other_candidate : candidates | std::views::drop(1)) {
    if (!std::ranges::all_of(other_candidate.labels,
                             [&](const auto& label) { return inferred_label_set.is_benign_label(label); }))
      conflict_description_ =
          fmt::format("{}, but {}", describe_candidate(primary_candidate), describe_candidate(other_candidate));
  }
  if (primary_candidate.evidence == Evidence::rationales && has_benign_label &&
      is_harmful_name(primary_candidate.labels.front()))
    conflict_description_ = describe_candidate(primary_candidate) + ", but its name is a harmful one";
  if (!conflict_description_.empty()) return;
  label_set_ = std::move(inferred_label_set);
  evidence_ = primary_candidate.evidence;
  has_only_harmful_labels_ = !has_benign_label;
}

std::string LabelSchema::get_stored_label(const std::string& label) const {
  const auto name_iterator = std::ranges::find(source_.class_names, label);
  return name_iterator == source_.class_names.end() ? label
                                                    : std::to_string(name_iterator - source_.class_names.begin());
}

std::string LabelSchema::describe_candidate(const Candidate& candidate) const {
  const std::string reason = [&]() -> std::string {
    switch (candidate.evidence) {
      case Evidence::option:
        return "the options";
      case Evidence::declaration:
        return "the column " + quote(kBenignLabelsColumn);
      case Evidence::column_name:
        return "the name of the column " + quote(source_.column_name);
      case Evidence::rationales:
        return "the rationales, which benign posts lack";
      default:
        return "the labels' names";
    }
  }();
  return fmt::format("{} is benign by {}", candidate.labels.empty() ? "no label" : quote_values(candidate.labels),
                     reason);
}

std::string LabelSchema::describe_evidence() const {
  if (evidence_ == Evidence::none)
    return (conflict_description_.empty() ? "Nothing says which label is benign" : conflict_description_) +
           ": name it with --benign";
  return describe_candidate({evidence_, label_set_.get_benign_names()});
}

std::string LabelSchema::format_examples() const {
  constexpr size_t kMaxLabelCount = 10;
  std::string lines;
  for (const auto& [name, statistics] :
       std::views::zip(label_set_.names(), statistics_) | std::views::take(kMaxLabelCount))
    lines +=
        fmt::format("\n  {} ({} posts): {}", quote(name), statistics.post_count, fmt::join(statistics.examples, ", "));
  return lines;
}

void LabelSchema::check_evidence_consistency() const {
  if (conflict_description_.empty()) return;
  throw UserError("{}: {}. Name the benign label with --benign.{}", source_.file_name, conflict_description_,
                  format_examples());
}

void LabelSchema::check_benign_labels_resolved() const {
  if (label_set_.get_benign_index() || has_only_harmful_labels_) return;
  if (!source_.requested_benign_labels.empty()) {
    throw UserError("--benign {} is not one of the classes of {}, {}.", quote_values(source_.requested_benign_labels),
                    source_.file_name, quote_values(label_set_.names()));
  }
  check_evidence_consistency();
  throw UserError("{}: nothing says which of the labels {} means that a post is harmless. Name it with --benign.{}",
                  source_.file_name, quote_values(label_set_.names()), format_examples());
}

}  // namespace xmutest
