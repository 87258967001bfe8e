#include "xmutest/explain/batching.h"

namespace xmutest {

void for_each_batch(const PostSource& read_next_post, size_t max_batch_words, ProgressBar progress,
                    const std::function<void(std::span<const Post>)>& process_batch) {
  for (std::optional<Post> post = read_next_post(); post;) {
    std::vector<Post> batch;
    for (size_t word_count = 0; post && word_count < max_batch_words; post = read_next_post()) {
      word_count += count_words(post->text) + 1;
      batch.push_back(*std::move(post));
    }
    process_batch(batch);
    progress.advance(batch.size());
  }
}

void explain_posts_in_batches(Classifier& classifier, const Explainer& explainer, const PostSource& read_next_post,
                              size_t post_count, const BatchSink& on_batch) {
  const AttributionMethod& method = explainer.get_method();
  for_each_batch(read_next_post, method.max_batch_words * classifier.get_batch_size_multiplier(),
                 ProgressBar(method.name.empty() ? "Predicting" : "Explaining", post_count, "posts"),
                 [&](std::span<const Post> posts) { on_batch(posts, explain_posts(classifier, explainer, posts)); });
}

std::vector<Explanation> explain_all_posts(Classifier& classifier, const Explainer& explainer,
                                           std::span<const Post> posts) {
  for (const Post& post : posts) explainer.check_post_length(post);
  std::vector<Explanation> records;
  auto post_iterator = posts.begin();
  explain_posts_in_batches(
      classifier, explainer,
      [&] { return post_iterator == posts.end() ? std::nullopt : std::optional(*post_iterator++); }, posts.size(),
      [&](std::span<const Post> /*posts*/, std::vector<Explanation> batch) {
        std::ranges::move(batch, std::back_inserter(records));
      });
  return records;
}

}  // namespace xmutest
