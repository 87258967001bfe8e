#include "xmutest/registry/pipeline.h"

namespace xmutest {

Pipeline::Pipeline(const StoredModel& model, const DeviceOptions& device_options)
    : classifier_(model.load(device_options)) {}

size_t Pipeline::get_batch_word_count(const Explainer& explainer) const {
  return explainer.get_method().max_batch_words * get_batch_scale_factor();
}

std::vector<Explanation> Pipeline::predict(std::span<const std::string> texts) const {
  return explain(texts, Explainer::make_prediction_only_explainer());
}

std::vector<Explanation> Pipeline::explain(std::span<const std::string> texts, const Explainer& explainer) const {
  std::vector<Post> posts;
  posts.reserve(texts.size());
  for (const std::string& text : texts) posts.push_back({.id = std::to_string(posts.size() + 1), .text = text});
  return explain(posts, explainer);
}

std::vector<Explanation> Pipeline::explain(std::span<const Post> posts, const Explainer& explainer) const {
  return run_with_classifier([&](Classifier& classifier) { return explain_posts(classifier, explainer, posts); });
}

void Pipeline::use_journal(Journal& journal) {
  run_with_classifier([&](Classifier& classifier) { classifier.set_journal(journal); });
}

}  // namespace xmutest
