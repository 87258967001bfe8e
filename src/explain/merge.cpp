#include "xmutest/explain/merge.h"

#include <algorithm>

#include "xmutest/util/log.h"

namespace xmutest {

namespace {

/// Which of the two rationales contain a word.
enum WordSource : uint8_t { kNeither, kFirst, kSecond, kBoth };

std::vector<WordSource> get_word_sources(const Mask& first_mask, const Mask& second_mask) {
  std::vector<WordSource> word_sources(std::max(first_mask.size(), second_mask.size()));
  const auto get_mask_value = [](const Mask& mask, size_t word_index) {
    return word_index < mask.size() ? mask[word_index] : 0;
  };
  for (size_t word_index = 0; word_index < word_sources.size(); ++word_index) {
    word_sources[word_index] = static_cast<WordSource>(kFirst * get_mask_value(first_mask, word_index) +
                                                       kSecond * get_mask_value(second_mask, word_index));
  }
  return word_sources;
}

double compute_jaccard_index(const std::vector<WordSource>& word_sources) {
  const auto union_size = std::ssize(word_sources) - std::ranges::count(word_sources, kNeither);
  return union_size == 0
             ? 1
             : static_cast<double>(std::ranges::count(word_sources, kBoth)) / static_cast<double>(union_size);
}

}  // namespace

Explanation ExplanationMerger::merge_explanations(const Explanation& first_record, const Explanation& second_record) {
  const bool has_distinct_methods =
      !first_record.method.empty() && !second_record.method.empty() && first_record.method != second_record.method;
  const std::array<std::string, 4> source_names{"none", has_distinct_methods ? first_record.method : "first",
                                                has_distinct_methods ? second_record.method : "second", "both"};
  const bool are_both_valid = !first_record.is_missing_prediction() && !second_record.is_missing_prediction();
  const std::vector<WordSource> word_sources = get_word_sources(first_record.rationale, second_record.rationale);
  Explanation merged_record = first_record.is_missing_prediction() ? second_record : first_record;
  // Keep the method's name where `targets_harmful_class` depends on it.
  const auto get_method_name = [](const Explanation& record, const std::string& name) {
    return record.targets_harmful_class() ? record.method : name;
  };
  merged_record.method = get_method_name(first_record, source_names[kFirst]) + (use_intersection_ ? "&" : "+") +
                         get_method_name(second_record, source_names[kSecond]);
  merged_record.text = first_record.text ? first_record.text : second_record.text;
  merged_record.llm_annotation =
      (second_record.llm_annotation.status && !first_record.is_missing_prediction() ? second_record : first_record)
          .llm_annotation;
  merged_record.agreement =
      are_both_valid ? std::optional(round_for_output(compute_jaccard_index(word_sources))) : std::nullopt;
  merged_record.faithfulness.reset();
  merged_record.rationale.clear();
  merged_record.word_sources.clear();
  for (const WordSource source : word_sources) {
    merged_record.rationale.push_back((use_intersection_ && are_both_valid ? source == kBoth : source != kNeither) ? 1
                                                                                                                   : 0);
    merged_record.word_sources.push_back(source_names[source]);
  }

  if (!word_sources.empty() || merged_record.llm_annotation.has_failed())
    coverage_.add(merged_record.llm_annotation.status);
  const bool is_harmful_post = !label_set_.get_benign_index() || is_harmful(first_record, label_set_).value_or(true);
  if (merged_record.agreement && !word_sources.empty() && is_harmful_post) {
    agreement_mean_.add(merged_record.agreement);
    ++compared_post_count_;
  }
  return merged_record;
}

void ExplanationMerger::log_agreement() const {
  const char* post_description = label_set_.get_benign_index() ? "posts predicted harmful" : "posts, harmful or not,";
  if (const auto mean = agreement_mean_.compute()) {
    log_info("Mean agreement: {:.3f}, over the {} {} that both explain.", *mean, compared_post_count_,
             post_description);
  } else {
    log_info("Mean agreement: n/a, because there are no {} that both explain.", post_description);
  }
}

}  // namespace xmutest
