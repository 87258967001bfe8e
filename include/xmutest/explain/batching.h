#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "xmutest/explain/explainers.h"
#include "xmutest/util/progress.h"

namespace xmutest {

/// Returns the next post, or nullopt at the end of the input.
using PostSource = std::function<std::optional<Post>()>;

/// Calls `process_batch` on consecutive batches of about `max_batch_words` words.
void for_each_batch(const PostSource& read_next_post, size_t max_batch_words, ProgressBar progress,
                    const std::function<void(std::span<const Post>)>& process_batch);

using BatchSink = std::function<void(std::span<const Post>, std::vector<Explanation>)>;

/// Runs `explainer` on each batch and passes the records to `on_batch`, showing progress. `post_count` is 0 if unknown.
void explain_posts_in_batches(Classifier& classifier, const Explainer& explainer, const PostSource& read_next_post,
                              size_t post_count, const BatchSink& on_batch);

std::vector<Explanation> explain_all_posts(Classifier& classifier, const Explainer& explainer,
                                           std::span<const Post> posts);

}  // namespace xmutest
