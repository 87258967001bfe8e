#include "provenance_check.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr const char* kRemedy =
    "Give the model that made the file, or leave out --model to score it without faithfulness.";

void check_same_probabilities(const Predictions& predictions, std::span<const WordSequence> posts,
                              std::span<const Explanation* const> records) {
  const LabelSet& label_set = predictions.classifier->label_set();
  const std::vector<Probabilities> outputs = predictions.classifier->classify(posts);
  std::vector<double> differences;
  for (const auto& [record, actual_probabilities] : std::views::zip(records, outputs)) {
    double& difference = differences.emplace_back();
    for (const auto& [name, recorded_probability] : record->probabilities) {
      if (const auto index = label_set.find(name))
        difference = std::max(difference, std::abs(recorded_probability - actual_probabilities[*index]));
    }
  }
  // The upper quartile allows for another tool's handling of long posts, and the wider tolerance for bf16 and int8.
  std::ranges::sort(differences);
  const double upper_quartile = differences[differences.size() * 3 / 4];
  const bool is_exact = records.front()->precision == "fp32" && predictions.classifier->precision() == "fp32";
  if (upper_quartile <= (is_exact ? 1e-3 : 0.04)) return;
  throw UserError(
      "{} was not produced by the model {}: on a quarter of its posts, their probabilities differ by {:.3f} or more. "
      "{}",
      predictions.source_name, predictions.model->directory.string(), upper_quartile, kRemedy);
}

}  // namespace

void apply_recorded_benign_labels(const Predictions& predictions, LabelSet& model_label_set) {
  const auto record = std::ranges::find_if(predictions.records, [](const Explanation& candidate) {
    return candidate.provenance && !candidate.provenance->benign_labels.empty() && !candidate.probabilities.empty();
  });
  if (record == predictions.records.end()) return;
  const LabelSet original_label_set = model_label_set;
  model_label_set.set_benign_labels(record->provenance->benign_labels);
  if (!original_label_set.get_benign_index() || model_label_set.is_benign(original_label_set.require_benign_index()))
    return;
  throw UserError("{} takes {} as benign, but the model takes {}. Name the benign label with --benign.",
                  predictions.source_name, quote_values(model_label_set.get_benign_names()),
                  quote_values(original_label_set.get_benign_names()));
}

void check_same_model(const Predictions& predictions, std::span<const Post> posts,
                      std::span<const Explanation> records) {
  constexpr size_t kSampleSize = 64;
  const std::string fingerprint = predictions.model->compute_fingerprint();
  std::vector<WordSequence> sample_posts;
  std::vector<const Explanation*> sample_records;
  for (const auto& [post, record] : std::views::zip(posts, records)) {
    const std::string recorded_fingerprint = record.provenance ? record.provenance->model_fingerprint : "";
    if (!recorded_fingerprint.empty() && recorded_fingerprint != fingerprint) {
      throw UserError("{} was produced by the model with fingerprint {} (id {}), but {} has the fingerprint {}. {}",
                      predictions.source_name, quote(recorded_fingerprint), quote(record.id),
                      predictions.model->directory.string(), quote(fingerprint), kRemedy);
    }
    if (!recorded_fingerprint.empty() || record.probabilities.empty() || sample_posts.size() == kSampleSize) continue;
    sample_posts.push_back(to_word_sequence(split_words(post.text)));
    sample_records.push_back(&record);
  }
  if (!sample_posts.empty()) check_same_probabilities(predictions, sample_posts, sample_records);
}

}  // namespace xmutest
