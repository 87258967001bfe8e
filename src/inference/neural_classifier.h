#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "xmutest/inference/classifier.h"
#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {

/// A `Classifier` over any model of token sequences. It tokenizes posts, splits long ones into windows, and caches each
/// window's probabilities.
class NeuralClassifier final : public Classifier {
 public:
  struct ModelCallbacks {
    std::function<std::vector<Probabilities>(std::span<const TokenIds>)> classify;
    size_t max_tokens = 0;
    std::string precision;
    /// Returns a score for each token. For gradients, the third argument holds each sequence's predicted label. For the
    /// other methods, the scores are followed by the class probabilities from the same forward pass. May be null.
    std::function<std::vector<std::vector<double>>(const AttributionRequest&, std::span<const TokenIds>,
                                                   std::span<const size_t>)>
        compute_attributions;
    /// The word count of one batch. The next batch is tokenized while the model runs, which helps if the model leaves
    /// the CPU idle.
    size_t max_batch_words = SIZE_MAX;
  };

  NeuralClassifier(std::shared_ptr<Tokenizer> tokenizer, ModelCallbacks model_callbacks, LabelSet label_set);

  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return model_callbacks_.precision; }
  [[nodiscard]] size_t get_batch_size_multiplier() const override {
    return model_callbacks_.max_batch_words == SIZE_MAX ? 1 : 16;
  }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override;
  std::vector<WordScores> compute_attributions(const AttributionRequest& request,
                                               std::span<const WordSequence> posts) override;
  void set_journal(Journal& journal) override { journal_ = &journal; }

 private:
  struct TokenIdsHash {
    size_t operator()(const TokenIds& ids) const;
  };
  using PredictionCache = std::unordered_map<TokenIds, Probabilities, TokenIdsHash>;

  using OutputRows = std::vector<std::vector<double>>;
  /// The contents of an output row: optionally a score per token, followed optionally by a probability per class.
  struct RowLayout {
    bool has_token_scores = false;
    bool has_probabilities = false;
  };

  /// Pointers to each window's cache entry, valid until `evict_if_full`, and the entries and windows of the misses.
  struct CacheLookup {
    std::vector<const Probabilities*> entries;
    std::vector<Probabilities*> pending_entries;
    std::vector<TokenIds> uncached_windows;
  };

  CacheLookup look_up_windows(std::vector<TokenIds> windows);
  /// Runs the model on the uncached windows, and returns the probabilities of all windows of `lookup`.
  std::vector<Probabilities> compute_cache_misses(const CacheLookup& lookup);
  std::vector<Probabilities> classify_windows(std::vector<TokenIds> windows);
  /// Returns one output row per window: from the journal if it holds them, otherwise from `compute_outputs`.
  OutputRows run_model(std::string journal_key, std::span<const TokenIds> windows, RowLayout row_layout,
                       const std::function<OutputRows()>& compute_outputs);
  void evict_if_full();
  /// Removes the entries that `look_up_windows` inserted and that an exception left without probabilities.
  void erase_pending_entries();
  /// Returns the cache entry for `ids`, and whether it is a miss that the caller must fill.
  std::pair<Probabilities*, bool> find_or_insert_entry(const TokenIds& ids);
  /// Returns the attribution row of each window, and caches the class probabilities that come with it.
  OutputRows attribute_and_classify(const AttributionRequest& request, std::span<const TokenIds> windows);
  /// Returns one row per window, which is empty unless the window is in `selected_indices`.
  OutputRows compute_integrated_gradients(const AttributionRequest& request, std::span<const Window> windows,
                                          std::span<const Probabilities> probabilities,
                                          std::span<const size_t> selected_indices);
  WordScores aggregate_head_scores(size_t word_count, std::span<const Window> windows,
                                   std::span<const std::vector<double>> rows);
  /// Given the `probabilities` of one post's windows, returns the index of the window that determines its prediction.
  size_t select_window(std::span<const Probabilities> probabilities);
  size_t get_baseline_label();

  std::shared_ptr<Tokenizer> tokenizer_;
  ModelCallbacks model_callbacks_;
  LabelSet label_set_;
  Journal* journal_ = nullptr;
  /// A two-generation cache: when `cache_` is full it becomes `previous_cache_`, whose entries move back on a hit.
  PredictionCache cache_, previous_cache_;
  size_t cache_bytes_ = 0;
};

}  // namespace xmutest
