#include <algorithm>
#include <cmath>
#include <utility>

#include "methods.h"
#include "xmutest/explain/faithfulness.h"

namespace xmutest {
namespace {

using PostBatch = std::span<const WordSequence>;

bool is_benign(const Classifier& classifier, const Probabilities& probabilities) {
  return classifier.label_set().get_benign_index() && !classifier.label_set().is_harmful(probabilities);
}

/// The fallback for a model without a word head. For a benign prediction the scores are inverted, so that the n-grams
/// furthest from that prediction score highest.
std::vector<Attribution> compute_ngram_harm_attributions(Classifier& classifier, PostBatch posts,
                                                         const Explainer& explainer) {
  std::vector<Attribution> results = compute_ngram_attributions(classifier, posts, explainer);
  for (Attribution& result : results) {
    result.distances.clear();
    if (!is_benign(classifier, result.probabilities)) continue;
    for (double& score : result.scores) score = 1 - score;
  }
  return results;
}

/// Returns `mask` plus the `added_count` highest-scored words outside it.
Mask expand_rationale(Mask mask, WordScores scores, size_t added_count) {
  for (size_t word_index = 0; word_index < mask.size(); ++word_index) {
    if (mask[word_index] != 0) scores[word_index] = HUGE_VAL;
  }
  return select_top_k(scores, count_nonzero(mask) + added_count);
}

/// A candidate rationale for one post.
struct Candidate {
  size_t post_index;
  Mask mask;
  Faithfulness::PerturbedOutputs outputs;
};

/// Whether the prediction changes when the rationale is removed, and is unchanged when only the rationale is kept. All
/// harmful classes count as the same prediction.
bool is_faithful(const Classifier& classifier, const Probabilities& full_input_probabilities,
                 const Faithfulness::PerturbedOutputs& outputs) {
  const auto keeps_prediction = [&](const Probabilities& probabilities) {
    return classifier.label_set().get_benign_index() ? !is_benign(classifier, probabilities)
                                                     : argmax(probabilities) == argmax(full_input_probabilities);
  };
  return !keeps_prediction(outputs.rationale_removed) && keeps_prediction(outputs.rationale_only);
}

}  // namespace

std::vector<Attribution> compute_head_attributions(Classifier& classifier, PostBatch posts,
                                                   const Explainer& explainer) {
  std::vector<Attribution> results =
      compute_model_attributions(classifier, posts, explainer, AttributionRequest::Method::head);
  const std::optional<RationaleDecoder> decoder = classifier.rationale_decoder();
  for (size_t i = 0; Attribution& result : results) {
    const WordSequence& post = posts[i++];
    if (decoder) {
      result.scores = decoder->interpolate_logits(post, std::move(result.scores));
      result.rationale = decoder->decode(result.scores);
    } else {
      for (const double score : result.scores) result.rationale.push_back(score > kTokenHeadThreshold ? 1 : 0);
    }
  }
  return results;
}

std::vector<Attribution> compute_guided_attributions(Classifier& classifier, PostBatch posts,
                                                     const Explainer& explainer) {
  std::vector<Attribution> results =
      (classifier.rationale_decoder() ? compute_head_attributions : compute_ngram_harm_attributions)(classifier, posts,
                                                                                                     explainer);
  std::vector<Candidate> candidates;
  for (size_t post_index = 0; post_index < posts.size(); ++post_index) {
    Attribution& result = results[post_index];
    finalize_rationale(result, explainer);
    if (!is_benign(classifier, result.probabilities))
      candidates.push_back({.post_index = post_index, .mask = result.rationale});
  }
  const int max_expansions = explainer.top_k ? 0 : explainer.max_expansions;
  Perturber perturber(classifier, explainer.perturbation_mode.value_or(PerturbationMode::mask));
  for (int iteration = 0; !candidates.empty(); ++iteration) {
    for (Candidate& candidate : candidates)
      enqueue_faithfulness_queries(perturber, posts[candidate.post_index], candidate.mask, candidate.outputs);
    perturber.flush();
    for (const Candidate& candidate : std::exchange(candidates, {})) {
      Attribution& result = results[candidate.post_index];
      const bool is_accepted = is_faithful(classifier, result.probabilities, candidate.outputs);
      // If no expansion is faithful, the initial rationale is kept with its own faithfulness scores.
      if (is_accepted || iteration == 0) {
        const Faithfulness faithfulness{.full_input_probabilities = result.probabilities};
        result.rationale = candidate.mask;
        result.faithfulness = {
            .comprehensiveness = round_for_output(faithfulness.compute_comprehensiveness(candidate.outputs)),
            .sufficiency = round_for_output(faithfulness.compute_sufficiency(candidate.outputs))};
      }
      if (is_accepted || iteration == max_expansions || count_nonzero(candidate.mask) == candidate.mask.size())
        continue;
      candidates.push_back({.post_index = candidate.post_index,
                            .mask = expand_rationale(candidate.mask, result.scores, size_t{1} << iteration)});
    }
  }
  return results;
}

}  // namespace xmutest
