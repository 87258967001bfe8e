#pragma once

#include <memory>

#include "layers/sequence_model.h"
#include "xmutest/inference/classifier.h"
#include "xmutest/tokenizers/tokenizer.h"
#include "xmutest/training/calibration.h"
#include "xmutest/training/trainer.h"

namespace xmutest {

/// The trainer's interface to one model class. The `TrainingJob` that it was made from must outlive it.
class TrainableModel {
 public:
  TrainableModel() = default;
  TrainableModel(const TrainableModel&) = delete;
  TrainableModel& operator=(const TrainableModel&) = delete;
  virtual ~TrainableModel() = default;

  /// Builds the model for training on sequences of `token_ids`. Must be called before the methods that use its weights.
  virtual const SequenceModel& build_model(const Backend& backend, const std::vector<int64_t>& token_ids) = 0;
  /// Returns a classifier that uses the current weights.
  [[nodiscard]] virtual std::unique_ptr<Classifier> make_classifier() const = 0;
  virtual void save_config(const fs::path& directory) const = 0;
  virtual void save_weights(const fs::path& directory, const Calibration& calibration) const = 0;
  /// For an RNN classifier: returns each sequence's pooled output, with the weights saved in the given directory.
  [[nodiscard]] virtual std::vector<std::vector<double>> compute_pooled_outputs(
      const fs::path& /*directory*/, std::span<const Sequence> /*sequences*/) const {
    throw std::logic_error("this model class has no pooled output");
  }

  std::shared_ptr<Tokenizer> tokenizer;
  size_t max_tokens = 0;
  /// If true, the first epoch's duration does not predict that of later ones, so progress is estimated per epoch.
  bool has_slow_first_epoch = false;
};

std::unique_ptr<TrainableModel> make_trainable_encoder(const TrainingJob& job);
std::unique_ptr<TrainableModel> make_trainable_decoder(const TrainingJob& job);
std::unique_ptr<TrainableModel> make_trainable_rnn(const TrainingJob& job);

/// Returns all words of `posts`, for training a vocabulary.
inline std::vector<std::string_view> collect_words(std::span<const LabeledPost> posts) {
  std::vector<std::string_view> words;
  for (const LabeledPost& post : posts) {
    for (const Word& word : post.words) words.push_back(word.text);
  }
  return words;
}

}  // namespace xmutest
