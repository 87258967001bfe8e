#include "xmutest/explain/faithfulness.h"

#include "xmutest/explain/explainers.h"
#include "xmutest/util/progress.h"

namespace xmutest {
namespace {

Perturber::Callback make_store_callback(Probabilities& destination) {
  return [&destination](const Probabilities& probabilities) { destination = probabilities; };
}

}  // namespace

void enqueue_faithfulness_queries(Perturber& perturber, const WordSequence& post, const Mask& rationale_mask,
                                  Faithfulness::PerturbedOutputs& outputs) {
  perturber.enqueue(post, invert_mask(rationale_mask), make_store_callback(outputs.rationale_removed));
  perturber.enqueue(post, rationale_mask, make_store_callback(outputs.rationale_only));
}

std::vector<Faithfulness> compute_faithfulness(Classifier& classifier, std::span<const PostWithRationale> posts,
                                               PerturbationMode perturbation_mode) {
  std::vector<Faithfulness> results(posts.size());
  Perturber perturber(classifier, perturbation_mode);
  ProgressBar progress("Scoring faithfulness", posts.size(), "posts");
  for (size_t i = 0; const PostWithRationale& post : posts) {
    Faithfulness& result = results[i++];
    perturber.enqueue(post.words, Mask(post.words.size(), 1), make_store_callback(result.full_input_probabilities));
    enqueue_faithfulness_queries(perturber, post.words, post.rationale, result.rationale_outputs);
    result.aopc_outputs.resize(post.scores.empty() ? 0 : kAopcPercentages.size());
    for (size_t bin_index = 0; bin_index < result.aopc_outputs.size(); ++bin_index) {
      const size_t top_k = (post.words.size() * kAopcPercentages.at(bin_index) + 99) / 100;
      enqueue_faithfulness_queries(perturber, post.words, select_top_k(post.scores, top_k),
                                   result.aopc_outputs[bin_index]);
    }
    progress.advance(1);
  }
  perturber.flush();
  return results;
}

}  // namespace xmutest
