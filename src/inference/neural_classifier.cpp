#include "neural_classifier.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <future>
#include <stdexcept>
#include <utility>

namespace xmutest {

NeuralClassifier::NeuralClassifier(std::shared_ptr<Tokenizer> tokenizer, ModelCallbacks model_callbacks,
                                   LabelSet label_set)
    : tokenizer_(std::move(tokenizer)),
      model_callbacks_(std::move(model_callbacks)),
      label_set_(std::move(label_set)) {}

size_t NeuralClassifier::TokenIdsHash::operator()(const TokenIds& ids) const {
  size_t hash = 0;
  for (const TokenId id : ids) hash = (hash + static_cast<size_t>(id)) * 0x9E3779B97F4A7C15U;
  return hash;
}

// The journal stores the model's raw outputs, so a resumed run fills the cache as the original run did, forms the
// same batches afterwards, and produces bit-identical results.
NeuralClassifier::OutputRows NeuralClassifier::run_model(std::string journal_key, std::span<const TokenIds> windows,
                                                         RowLayout row_layout,
                                                         const std::function<OutputRows()>& compute_outputs) {
  if (windows.empty()) return {};
  const auto compute_bytes = [&] {
    std::string bytes;
    for (const auto& output : compute_outputs()) {
      if (std::isnan(output.front())) throw std::runtime_error("the model's output is NaN: its weights are corrupt.");
      bytes += as_string_view(std::span(output));
    }
    return bytes;
  };
  for (const TokenIds& ids : windows) journal_key += as_string_view(std::span(ids));
  const std::string bytes =
      journal_ != nullptr ? journal_->get_or_compute(journal_key, compute_bytes) : compute_bytes();
  OutputRows outputs;
  size_t value_count = 0;
  for (const TokenIds& ids : windows) {
    value_count += outputs
                       .emplace_back((row_layout.has_token_scores ? ids.size() : 0) +
                                     (row_layout.has_probabilities ? label_set_.size() : 0))
                       .size();
  }
  if (bytes.size() != value_count * sizeof(double)) {
    throw std::logic_error(
        fmt::format("the model output has {} bytes, expected {}", bytes.size(), value_count * sizeof(double)));
  }
  for (size_t offset = 0; const std::span<double> row : outputs) {
    std::memcpy(row.data(), &bytes[offset], row.size_bytes());
    offset += row.size_bytes();
  }
  return outputs;
}

void NeuralClassifier::evict_if_full() {
  constexpr size_t kMaxCacheBytes = 24'000'000;
  if (cache_bytes_ <= kMaxCacheBytes) return;
  previous_cache_ = std::exchange(cache_, {});
  cache_bytes_ = 0;
}

void NeuralClassifier::erase_pending_entries() {
  std::erase_if(cache_, [](const auto& entry) { return entry.second.empty(); });
}

std::pair<Probabilities*, bool> NeuralClassifier::find_or_insert_entry(const TokenIds& ids) {
  constexpr size_t kBytesPerEntry = 144;
  const auto [entry, is_new] = cache_.try_emplace(ids);
  if (!is_new) return {&entry->second, false};
  cache_bytes_ += kBytesPerEntry + ids.size() * sizeof(TokenId);
  const auto previous_entry = previous_cache_.find(ids);
  if (previous_entry != previous_cache_.end()) entry->second = std::move(previous_entry->second);
  return {&entry->second, previous_entry == previous_cache_.end()};
}

NeuralClassifier::CacheLookup NeuralClassifier::look_up_windows(std::vector<TokenIds> windows) {
  CacheLookup lookup;
  for (TokenIds& ids : windows) {
    const auto [entry, is_miss] = find_or_insert_entry(ids);
    lookup.entries.push_back(entry);
    if (!is_miss) continue;
    lookup.pending_entries.push_back(entry);
    lookup.uncached_windows.push_back(std::move(ids));
  }
  return lookup;
}

std::vector<Probabilities> NeuralClassifier::compute_cache_misses(const CacheLookup& lookup) {
  OutputRows miss_probabilities = run_model("", lookup.uncached_windows, {.has_probabilities = true},
                                            [&] { return model_callbacks_.classify(lookup.uncached_windows); });
  for (size_t i = 0; i < lookup.pending_entries.size(); ++i)
    *lookup.pending_entries[i] = std::move(miss_probabilities[i]);
  std::vector<Probabilities> window_results;
  window_results.reserve(lookup.entries.size());
  for (const Probabilities* window_probabilities : lookup.entries) window_results.push_back(*window_probabilities);
  return window_results;
}

std::vector<Probabilities> NeuralClassifier::classify_windows(std::vector<TokenIds> windows) try {
  evict_if_full();
  return compute_cache_misses(look_up_windows(std::move(windows)));
} catch (...) {
  erase_pending_entries();
  throw;
}

/// Returns the benign label or, if that is unknown, the label that the model predicts for an empty post.
size_t NeuralClassifier::get_baseline_label() {
  if (const auto benign_label = label_set_.get_benign_index()) return *benign_label;
  return argmax(classify_windows({tokenizer_->encode({}, model_callbacks_.max_tokens).front().ids}).front());
}

// One harmful span makes a post harmful, so a long post takes the probabilities of its least benign window.
size_t NeuralClassifier::select_window(std::span<const Probabilities> probabilities) {
  if (probabilities.size() == 1) return 0;
  const size_t baseline_label = get_baseline_label();
  const auto least_benign_window = std::ranges::min_element(
      probabilities, {},
      [&](const Probabilities& window_probabilities) { return window_probabilities[baseline_label]; });
  return static_cast<size_t>(least_benign_window - probabilities.begin());
}

std::vector<Probabilities> NeuralClassifier::classify(std::span<const WordSequence> sequences) try {
  std::vector<size_t> window_counts;
  const auto prepare_next_batch = [&] {
    std::vector<TokenIds> windows;
    for (size_t word_count = 0;
         word_count < model_callbacks_.max_batch_words && window_counts.size() < sequences.size();) {
      const WordSequence& sequence = sequences[window_counts.size()];
      word_count += sequence.size();
      auto post_windows = tokenizer_->encode(sequence, model_callbacks_.max_tokens);
      window_counts.push_back(post_windows.size());
      for (Window& window : post_windows) windows.push_back(std::move(window.ids));
    }
    return look_up_windows(std::move(windows));
  };
  evict_if_full();
  std::vector<Probabilities> probabilities;
  // The tokenizing thread inserts new cache entries while this thread fills earlier ones, so they share no entry.
  for (CacheLookup lookup = prepare_next_batch(); !lookup.entries.empty();) {
    auto next_lookup = std::async(window_counts.size() < sequences.size() ? std::launch::async : std::launch::deferred,
                                  prepare_next_batch);
    std::ranges::move(compute_cache_misses(lookup), std::back_inserter(probabilities));
    lookup = next_lookup.get();
  }
  if (probabilities.size() == sequences.size()) return probabilities;
  std::vector<Probabilities> post_probabilities;
  for (size_t offset = 0; const size_t window_count : window_counts) {
    post_probabilities.push_back(
        probabilities[offset + select_window(std::span(probabilities).subspan(offset, window_count))]);
    offset += window_count;
  }
  return post_probabilities;
} catch (...) {
  // Stack unwinding has joined the tokenizing thread.
  erase_pending_entries();
  throw;
}

}  // namespace xmutest
