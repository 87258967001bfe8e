#include "xmutest/explain/explainers.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "methods.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

using PostBatch = std::span<const WordSequence>;

/// Scores each word by the drop in the predicted class's probability when only that word is hidden.
std::vector<Attribution> compute_occlusion_attributions(Classifier& classifier, PostBatch posts,
                                                        const Explainer& explainer) {
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  Perturber perturber(classifier, explainer.perturbation_mode.value_or(PerturbationMode::mask));
  for (size_t i = 0; Attribution& result : results) {
    const WordSequence& post = posts[i++];
    for (size_t word_index = 0; word_index < post.size(); ++word_index) {
      Mask keep_mask(post.size(), 1);
      keep_mask[word_index] = 0;
      perturber.enqueue(
          post, keep_mask,
          [&result, predicted_label = argmax(result.probabilities)](const Probabilities& probabilities) {
            result.scores.push_back(result.probabilities[predicted_label] - probabilities[predicted_label]);
          });
    }
  }
  perturber.flush();
  return results;
}

std::vector<Attribution> compute_attention_attributions(Classifier& classifier, PostBatch posts,
                                                        const Explainer& explainer) {
  return compute_model_attributions(classifier, posts, explainer, AttributionRequest::Method::attention);
}

std::vector<Attribution> compute_gradient_attributions(Classifier& classifier, PostBatch posts,
                                                       const Explainer& explainer) {
  return compute_model_attributions(classifier, posts, explainer, AttributionRequest::Method::gradients);
}

std::vector<Attribution> compute_random_attributions(Classifier& classifier, PostBatch posts,
                                                     const Explainer& explainer) {
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  for (size_t i = 0; i < posts.size(); ++i) results[i].scores = explainer.generate_random_scores(posts[i]);
  return results;
}

std::vector<Attribution> compute_all_words_attributions(Classifier& classifier, PostBatch posts,
                                                        const Explainer& explainer) {
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  for (size_t i = 0; i < posts.size(); ++i) {
    results[i].scores.assign(posts[i].size(), 1);
    results[i].rationale.assign(posts[i].size(), 1);
  }
  return results;
}

/// The memory of a LIME or SHAP fit is quadratic in the word count.
constexpr size_t kMaxSurrogateWordCount = 5000;
/// Occlusion classifies the whole post once for each word, so its time grows with the square of the word count.
constexpr size_t kMaxOcclusionWordCount = 2000;

/// The first is the default.
const std::vector<AttributionMethod> kMethods{
    {.name = kGuidedMethod,
     .compute_attributions = compute_guided_attributions,
     .max_batch_words = 6000,
     .has_faithfulness = true},
    {.name = "ngram", .compute_attributions = compute_ngram_attributions, .max_batch_words = 2000},
    {.name = "lime",
     .compute_attributions = compute_lime_attributions,
     .max_batch_words = 100,
     .max_word_count = kMaxSurrogateWordCount},
    {.name = "shap",
     .compute_attributions = compute_shap_attributions,
     .max_batch_words = 100,
     .max_word_count = kMaxSurrogateWordCount},
    {.name = "occlusion",
     .compute_attributions = compute_occlusion_attributions,
     .max_batch_words = 600,
     .max_word_count = kMaxOcclusionWordCount},
    {.name = "attention", .compute_attributions = compute_attention_attributions, .max_batch_words = 6000},
    {.name = "gradients", .compute_attributions = compute_gradient_attributions, .max_batch_words = 200},
    {.name = kHeadMethod, .compute_attributions = compute_head_attributions, .max_batch_words = 12000},
    {.name = "random", .compute_attributions = compute_random_attributions, .max_batch_words = 12000},
    {.name = "all", .compute_attributions = compute_all_words_attributions, .max_batch_words = 12000}};
const AttributionMethod kPredictionOnlyMethod{
    .name = "", .compute_attributions = compute_predictions, .max_batch_words = 12000};

}  // namespace

std::vector<Attribution> compute_predictions(Classifier& classifier, PostBatch posts, const Explainer& /*explainer*/) {
  std::vector<Attribution> results(posts.size());
  for (size_t i = 0; Probabilities& probabilities : classifier.classify(posts))
    results[i++].probabilities = std::move(probabilities);
  return results;
}

std::vector<Attribution> compute_model_attributions(Classifier& classifier, PostBatch posts, const Explainer& explainer,
                                                    AttributionRequest::Method attribution_method) {
  // The attribution pass also caches the probabilities, so it runs first.
  std::vector<WordScores> word_scores =
      classifier.compute_attributions({.method = attribution_method, .n_steps = explainer.step_count}, posts);
  std::vector<Attribution> results = compute_predictions(classifier, posts, explainer);
  for (size_t i = 0; i < results.size(); ++i) results[i].scores = std::move(word_scores[i]);
  return results;
}

void finalize_rationale(Attribution& result, const Explainer& explainer) {
  std::ranges::transform(result.scores, result.scores.begin(), round_for_output);
  if (result.rationale.empty() || explainer.top_k) result.rationale = select_top_k(result.scores, explainer.top_k);
}

Explainer Explainer::from_name(std::string_view name) {
  return {.method_index = std::ranges::find(kMethods, name, &AttributionMethod::name) - kMethods.begin()};
}

void Explainer::register_method_option(Options& options, std::string help) {
  std::vector<std::string> method_names(kMethods.size());
  std::ranges::transform(kMethods, method_names.begin(), &AttributionMethod::name);
  options.add_choice("method", method_index, method_names, std::move(help));
}

void Explainer::register_options(Options& options) {
  register_method_option(options, "The attribution method");
  options.add("top", top_k, "Mark this many words, those with the highest scores").set_range(1, 1e6);
  options.add("samples", sample_count, "For lime and shap: perturbed samples per post").set_range(10, 1e7);
  options.add("steps", step_count, "For gradients: integration steps; by default 50, and more if needed")
      .set_range(1, 10000);
  options.add("repairs", max_expansions, "For guided: maximum expansions of an unfaithful rationale").set_range(0, 20);
  options.add_choice("hide", perturbation_mode, kPerturbationModeNames,
                     "How to hide a word; by default lime deletes, and others mask");
  options.add("seed", seed, "The random seed, by default 1; sent to an LLM's server only if it is given")
      .set_range(0, 2147483647);
}

const AttributionMethod& Explainer::get_method() const {
  return method_index ? kMethods.at(*method_index) : kPredictionOnlyMethod;
}

void Explainer::check_post_length(const Post& post) const {
  const size_t max_word_count = get_method().max_word_count;
  // The byte count is an upper bound on the word count, and needs no scan.
  if (post.text.size() <= max_word_count || count_words(post.text) <= max_word_count) return;
  throw UserError(
      "id {} has {} words, and --method {} takes at most {}. Split the post, or use --method ngram or guided, which "
      "have no limit.",
      quote(post.id), count_words(post.text), get_method().name, max_word_count);
}

// Where the integration path is steep, bf16 rounding error exceeds the completeness tolerance of integrated gradients.
DeviceOptions Explainer::resolve_precision(DeviceOptions device_options) const {
  if (get_method().name == "gradients" && !step_count && device_options.precision == Precision::automatic)
    device_options.precision = Precision::fp32;
  return device_options;
}

Random Explainer::make_post_rng(const WordSequence& post) const {
  std::string text;
  for (const Word& word : post) text += normalize_nfc(word.text) + ' ';
  return Random(static_cast<uint64_t>(seed.value_or(1))).fork(compute_hash64(text));
}

WordScores Explainer::generate_random_scores(const WordSequence& post) const {
  WordScores scores(post.size());
  std::ranges::generate(scores, [rng = make_post_rng(post)]() mutable { return rng.uniform(); });
  return scores;
}

Mask select_top_k(std::span<const double> scores, std::optional<size_t> top_k) {
  std::vector<size_t> sorted_indices(scores.size());
  std::ranges::iota(sorted_indices, 0);
  std::ranges::stable_sort(sorted_indices, std::greater(), [&](size_t word_index) { return scores[word_index]; });
  sorted_indices.resize(std::min(scores.size(), top_k.value_or(scores.size() >= 10 ? 5 : (scores.size() + 1) / 2)));
  Mask mask(scores.size());
  for (const size_t word_index : sorted_indices) mask[word_index] = 1;
  return mask;
}

std::vector<Explanation> explain_posts(Classifier& classifier, const Explainer& explainer,
                                       std::span<const Post> posts) {
  const AttributionMethod& method = explainer.get_method();
  std::vector<Explanation> records(posts.size());
  std::vector<WordSequence> sequences;
  std::vector<Explanation*> nonblank_records;
  for (size_t i = 0; i < posts.size(); ++i) {
    records[i].id = posts[i].id;
    records[i].text = posts[i].text;
    records[i].method = method.name;
    records[i].precision = classifier.precision();
    explainer.check_post_length(posts[i]);
    const auto words = split_words(posts[i].text);
    if (words.empty()) continue;
    sequences.push_back(to_word_sequence(words));
    nonblank_records.push_back(&records[i]);
  }
  const auto& class_names = classifier.label_set().names();
  for (size_t i = 0; Attribution& result : method.compute_attributions(classifier, sequences, explainer)) {
    Explanation& record = *nonblank_records[i++];
    record.label = class_names[argmax(result.probabilities)];
    for (size_t class_index = 0; class_index < class_names.size(); ++class_index)
      record.probabilities.emplace_back(class_names[class_index], round_for_output(result.probabilities[class_index]));
    finalize_rationale(result, explainer);
    record.scores = std::move(result.scores);
    record.rationale = std::move(result.rationale);
    record.faithfulness = result.faithfulness;
    std::ranges::transform(result.distances, std::back_inserter(record.distances), round_for_output);
  }
  return records;
}

}  // namespace xmutest
