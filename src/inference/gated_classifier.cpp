#include "xmutest/inference/gated_classifier.h"

namespace xmutest {

std::vector<WordSequence> mask_untagged_words(Classifier& tagger, std::span<const WordSequence> posts) {
  std::vector<WordSequence> masked_posts(posts.begin(), posts.end());
  for (size_t post_index = 0;
       const WordScores& scores : tagger.compute_attributions({.method = AttributionRequest::Method::head}, posts)) {
    for (size_t word_index = 0; word_index < scores.size(); ++word_index) {
      if (scores[word_index] <= kTokenHeadThreshold) masked_posts[post_index][word_index] = {.text = "*"};
    }
    ++post_index;
  }
  return masked_posts;
}

std::vector<Probabilities> GatedClassifier::classify(std::span<const WordSequence> sequences) {
  return classifier_->classify(mask_untagged_words(*tagger_, sequences));
}

// The gate is not differentiable, and the classifier's attention is undefined for masked words, so only the tagger's
// head is supported.
std::vector<WordScores> GatedClassifier::compute_attributions(const AttributionRequest& request,
                                                              std::span<const WordSequence> posts) {
  return request.method == AttributionRequest::Method::head ? tagger_->compute_attributions(request, posts)
                                                            : Classifier::compute_attributions(request, posts);
}

void GatedClassifier::set_journal(Journal& journal) {
  tagger_->set_journal(journal);
  classifier_->set_journal(journal);
}

}  // namespace xmutest
