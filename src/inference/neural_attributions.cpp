#include <fmt/format.h>

#include "neural_classifier.h"

// The NeuralClassifier methods that aggregate token attributions into word scores.
namespace xmutest {

NeuralClassifier::OutputRows NeuralClassifier::attribute_and_classify(const AttributionRequest& request,
                                                                      std::span<const TokenIds> windows) {
  OutputRows rows = run_model(request.method == AttributionRequest::Method::head ? "head " : "attention ", windows,
                              {.has_token_scores = true, .has_probabilities = true},
                              [&] { return model_callbacks_.compute_attributions(request, windows, {}); });
  evict_if_full();
  for (size_t window_index = 0; window_index < windows.size(); ++window_index) {
    const auto window_probabilities = std::span(rows[window_index]).last(label_set_.size());
    if (const auto [entry, is_miss] = find_or_insert_entry(windows[window_index]); is_miss)
      entry->assign(window_probabilities.begin(), window_probabilities.end());
  }
  return rows;
}

// A word's score is the maximum over its tokens in all windows. A head that is conditioned on the post being harmful
// scores some words highly in every window, so its scores are scaled by the window's harm probability relative to the
// post's maximum.
WordScores NeuralClassifier::aggregate_head_scores(size_t word_count, std::span<const Window> windows,
                                                   std::span<const std::vector<double>> rows) {
  std::vector<double> harm_probabilities;
  for (const std::span<const double> row : rows) {
    const auto window_probabilities = row.last(label_set_.size());
    harm_probabilities.push_back(
        rationale_decoder() && rows.size() > 1 ? std::max(1 - window_probabilities[get_baseline_label()], 1e-12) : 1);
  }
  const double max_harm_probability = std::ranges::max(harm_probabilities);
  WordScores scores(word_count);
  for (size_t window_index = 0; window_index < windows.size(); ++window_index) {
    for (size_t token_index = 1; token_index + 1 < windows[window_index].word_ids.size(); ++token_index) {
      double& score = scores[static_cast<size_t>(windows[window_index].word_ids[token_index])];
      score =
          std::max(score, rows[window_index][token_index] * harm_probabilities[window_index] / max_harm_probability);
    }
  }
  return scores;
}

// Attention and gradients explain a prediction, so they use the window that determined it. A word's score is the sum
// over its tokens.
std::vector<WordScores> NeuralClassifier::compute_attributions(const AttributionRequest& request,
                                                               std::span<const WordSequence> posts) {
  if (!model_callbacks_.compute_attributions) return Classifier::compute_attributions(request, posts);
  std::vector<Window> windows;
  std::vector<size_t> window_offsets{0};
  for (const WordSequence& post : posts) {
    std::ranges::move(tokenizer_->encode(post, model_callbacks_.max_tokens), std::back_inserter(windows));
    window_offsets.push_back(windows.size());
  }
  const auto slice_post = [&](const auto& window_values, size_t post_index) {
    return std::span(window_values)
        .subspan(window_offsets[post_index], window_offsets[post_index + 1] - window_offsets[post_index]);
  };
  std::vector<TokenIds> window_token_ids(windows.size());
  std::ranges::transform(windows, window_token_ids.begin(), &Window::ids);
  OutputRows rows = request.method == AttributionRequest::Method::gradients
                        ? OutputRows()
                        : attribute_and_classify(request, window_token_ids);
  std::vector<WordScores> word_scores(posts.size());
  if (request.method == AttributionRequest::Method::head) {
    for (size_t post_index = 0; post_index < posts.size(); ++post_index)
      word_scores[post_index] = aggregate_head_scores(posts[post_index].size(), slice_post(windows, post_index),
                                                      slice_post(rows, post_index));
    return word_scores;
  }

  const std::vector<Probabilities> probabilities = classify_windows(std::move(window_token_ids));
  std::vector<size_t> selected_windows(posts.size());
  for (size_t post_index = 0; post_index < posts.size(); ++post_index)
    selected_windows[post_index] = window_offsets[post_index] + select_window(slice_post(probabilities, post_index));
  if (request.method == AttributionRequest::Method::gradients)
    rows = compute_integrated_gradients(request, windows, probabilities, selected_windows);
  for (size_t post_index = 0; const size_t window_index : selected_windows) {
    const std::vector<int32_t>& word_indices = windows[window_index].word_ids;
    word_scores[post_index].resize(posts[post_index].size());
    for (size_t token_index = 1; token_index + 1 < word_indices.size(); ++token_index)
      word_scores[post_index][static_cast<size_t>(word_indices[token_index])] += rows[window_index][token_index];
    ++post_index;
  }
  return word_scores;
}

NeuralClassifier::OutputRows NeuralClassifier::compute_integrated_gradients(
    const AttributionRequest& request, std::span<const Window> windows, std::span<const Probabilities> probabilities,
    std::span<const size_t> selected_indices) {
  std::vector<TokenIds> window_token_ids;
  std::vector<size_t> predicted_labels;
  for (const size_t window_index : selected_indices) {
    window_token_ids.push_back(windows[window_index].ids);
    predicted_labels.push_back(argmax(probabilities[window_index]));
  }
  OutputRows attributions =
      run_model(fmt::format("gradients {} ", request.n_steps.value_or(0)), window_token_ids, {.has_token_scores = true},
                [&] { return model_callbacks_.compute_attributions(request, window_token_ids, predicted_labels); });
  OutputRows rows(windows.size());
  for (size_t i = 0; i < selected_indices.size(); ++i) rows[selected_indices[i]] = std::move(attributions[i]);
  return rows;
}

}  // namespace xmutest
