#include "xmutest/data/label_alignment.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

using Evidence = LabelSchema::Evidence;

/// A model trained on a file's numeric labels has those numbers as class names, not the names in the file's metadata.
std::optional<size_t> find_class(const LabelSchema& schema, const std::string& label, const LabelSet& label_set) {
  return label_set.find(label).or_else([&] { return label_set.find(schema.get_stored_label(label)); });
}

void check_no_class_was_dropped(const LabelSchema& schema, const LabelSet& label_set) {
  for (const std::string& name : label_set.names()) {
    if (!schema.is_unlabeled(name)) continue;
    throw UserError(
        "{}: the label {} was read as a missing value, but it is one of the model's classes. If it is the benign "
        "one, "
        "name it with --benign; otherwise rename it in the file and with --labels.",
        schema.source().file_name, quote(name));
  }
}

/// Whether a file without benign-label evidence can inherit the benign class of `label_set`. Datasets can number their
/// classes differently, so a numeric label is inherited only if both have exactly the same labels.
bool can_inherit_benign(const LabelSchema& schema, const LabelSet& label_set) {
  const auto benign_index = label_set.get_benign_index();
  return benign_index &&
         (schema.label_set().has_same_names(label_set) || !parse_numeric_label(label_set.names()[*benign_index]));
}

/// Returns the labels of `schema` with its benign classes set, if it has any.
LabelSet resolve_source_label_set(const LabelSchema& schema, const LabelSet& label_set, bool is_binary,
                                  bool is_same_schema) {
  LabelSet source_label_set = schema.label_set();
  const std::vector<std::string>& requested_benign = schema.source().requested_benign_labels;
  if (schema.evidence() != Evidence::none && schema.evidence() != Evidence::negative_value) return source_label_set;
  const auto is_known_class = [&](const std::string& label) { return label_set.find(label).has_value(); };
  const auto is_benign_class = [&](const std::string& label) { return label_set.is_benign_label(label); };
  const bool has_only_known_labels = std::ranges::all_of(source_label_set.names(), is_known_class);
  if (requested_benign.empty()) schema.check_evidence_consistency();
  const bool can_inherit = requested_benign.empty() ? is_same_schema || can_inherit_benign(schema, label_set)
                                                    : std::ranges::any_of(requested_benign, is_benign_class);
  if (can_inherit &&
      (!is_binary || has_only_known_labels || std::ranges::any_of(source_label_set.names(), is_benign_class))) {
    source_label_set = LabelSet(source_label_set.names());
    source_label_set.set_benign_labels(label_set.get_benign_names());
  } else {
    schema.check_benign_labels_resolved();
  }
  return source_label_set;
}

}  // namespace

std::vector<size_t> get_label_indices(const Corpus& corpus, const LabelSet& label_set) {
  std::vector<size_t> indices;
  for (const Post& post : corpus.posts) {
    const auto index = label_set.find(post.label);
    if (!index) {
      throw UserError(
          "{}: the label {} is not one of the model's classes, {}. Correct it, rename the model's classes "
          "with --labels, or merge all harmful labels into one with --binary.",
          corpus.format_location(post), quote(post.label), quote_values(label_set.names()));
    }
    indices.push_back(*index);
  }
  return indices;
}

LabelSet get_corpus_label_set(const Corpus& corpus, const std::string& absent_benign_name) {
  const LabelSchema& schema = corpus.label_schema;
  schema.check_benign_labels_resolved();
  if (schema.label_set().get_benign_index()) return schema.label_set();
  std::vector<std::string> names = schema.label_set().names();
  names.push_back(absent_benign_name);
  LabelSet label_set(std::move(names));
  label_set.set_benign_labels(std::span(label_set.names()).last(1));
  return label_set;
}

bool has_benign_conflict(const LabelSchema& schema, const LabelSet& label_set) {
  if (!label_set.get_benign_index() ||
      std::ranges::contains(std::array{Evidence::none, Evidence::option, Evidence::negative_value}, schema.evidence()))
    return false;
  return std::ranges::any_of(schema.label_set().names(), [&](const std::string& label) {
    const auto index = find_class(schema, label, label_set);
    return index && label_set.is_benign(*index) != schema.label_set().is_benign_label(label);
  });
}

void log_binarized_labels(const LabelSchema& schema, const LabelSet& source_label_set) {
  constexpr size_t kMaxListedLabels = 30;
  std::vector<std::string> harmful_labels;
  for (size_t i = 0; i < source_label_set.size(); ++i) {
    if (!source_label_set.is_benign(i))
      harmful_labels.push_back(fmt::format("{} ({})", quote(source_label_set.names()[i]), schema.get_post_count(i)));
  }
  const size_t unlisted_count = harmful_labels.size() - std::min(harmful_labels.size(), kMaxListedLabels);
  log_info_once("{}: --binary takes {} as benign, and as harmful {}{}.", schema.source().file_name,
                source_label_set.get_benign_index() ? quote_values(source_label_set.get_benign_names()) : "no label",
                harmful_labels.empty()
                    ? "no label"
                    : fmt::to_string(fmt::join(harmful_labels | std::views::take(kMaxListedLabels), ", ")),
                unlisted_count > 0 ? fmt::format(" and {} more", unlisted_count) : "");
}

void align_labels(Corpus& corpus, LabelSet& label_set, bool is_binary, bool is_same_schema) {
  const LabelSchema& schema = corpus.label_schema;
  check_no_class_was_dropped(schema, label_set);
  if (!label_set.get_benign_index()) {
    if (label_set.has_placeholder_names() && !label_set.find(schema.label_set().names().front()))
      static_cast<void>(label_set.require_benign_index());
    schema.check_benign_labels_resolved();
    if (!is_binary || schema.label_set().has_same_names(label_set))
      label_set.set_benign_labels(schema.label_set().get_benign_names());
    static_cast<void>(label_set.require_benign_index());
  }
  if (!is_binary && has_benign_conflict(schema, label_set)) {
    throw UserError(
        "{}: {}, but the model takes {} as benign. If the two number their labels differently, pass --binary. If they "
        "agree, name the benign label with --benign.{}",
        corpus.name(), schema.describe_evidence(), quote_values(label_set.get_benign_names()),
        schema.format_examples());
  }
  const LabelSet source_label_set = resolve_source_label_set(schema, label_set, is_binary, is_same_schema);
  if (is_binary) log_binarized_labels(schema, source_label_set);

  std::vector<std::string> new_labels;
  for (const std::string& label : source_label_set.names()) {
    const auto index = find_class(schema, label, label_set);
    const bool is_extra_benign = schema.evidence() == Evidence::option && source_label_set.is_benign_label(label);
    if (is_binary || (!index && is_extra_benign)) {
      new_labels.push_back(
          label_set.names()[label_set.get_binary_class_index(source_label_set.is_benign_label(label))]);
    } else {
      new_labels.push_back(index ? label_set.names()[*index] : label);
    }
  }
  for (Post& post : corpus.posts) {
    if (const auto index = source_label_set.find(post.label)) post.label = new_labels[*index];
  }
}

LabelSet get_predicted_label_set(std::span<const Explanation> records, std::span<const std::string> requested_benign) {
  std::map<std::string, size_t> label_counts;
  std::vector<std::string> names;
  const Explanation* declaring_record = nullptr;
  for (const Explanation& record : records) {
    if (!record.label.empty()) ++label_counts[record.label];
    if (names.empty()) names.append_range(std::views::keys(record.probabilities));
    if (!record.provenance || record.provenance->benign_labels.empty()) continue;
    if (declaring_record == nullptr) declaring_record = &record;
    if (record.provenance->benign_labels == declaring_record->provenance->benign_labels || !requested_benign.empty())
      continue;
    throw UserError("the results take {} as benign at id {}, and {} at id {}. Give the results of one model.",
                    quote_values(declaring_record->provenance->benign_labels), quote(declaring_record->id),
                    quote_values(record.provenance->benign_labels), quote(record.id));
  }
  if (names.empty() && has_binary_labels(records)) return LabelSet::make_binary_label_set();
  LabelSet label_set = names.empty() ? LabelSet::from_label_counts(label_counts) : LabelSet(std::move(names));
  if (declaring_record != nullptr) label_set.set_benign_labels(declaring_record->provenance->benign_labels);
  const bool can_lack_benign = label_set.size() < 2 && !label_set.set_benign_labels(requested_benign);
  label_set.resolve_benign_labels(can_lack_benign ? requested_benign.first(0) : requested_benign);
  return label_set;
}

bool has_binary_labels(std::span<const Explanation> records) {
  const auto has_binary_label = [](const Explanation& record) {
    const std::string key = normalize_label(record.label);
    return record.probabilities.empty() && (key.empty() || key == kBenignLabel || key == kHarmfulLabel);
  };
  return std::ranges::all_of(records, has_binary_label) &&
         std::ranges::any_of(records, [](const Explanation& record) { return !record.label.empty(); });
}

}  // namespace xmutest
