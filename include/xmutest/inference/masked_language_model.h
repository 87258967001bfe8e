#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xmutest/text/script.h"
#include "xmutest/text/words.h"

namespace xmutest {

/// A masked language model. Like `Classifier`, it batches its inputs internally.
class MaskedLanguageModel {
 public:
  struct MaskedInput {
    WordSequence words;
    /// The index of the masked word to predict. Other words may be masked too.
    size_t word_index = 0;
    /// Restricts the candidates to this script, if set.
    std::optional<Script> script;
  };
  struct TokenCandidate {
    std::string word;
    /// Normalized over the whole vocabulary.
    double log_probability = 0;
  };
  struct BertScoreInput {
    WordSequence original;
    std::vector<WordSequence> candidates;
  };

  MaskedLanguageModel() = default;
  MaskedLanguageModel(const MaskedLanguageModel&) = delete;
  MaskedLanguageModel& operator=(const MaskedLanguageModel&) = delete;
  virtual ~MaskedLanguageModel() = default;

  /// Returns up to `top_k` candidates for each input, by descending probability. Each is a single word-initial token
  /// that consists of letters only.
  virtual std::vector<std::vector<TokenCandidate>> fill_mask(std::span<const MaskedInput> inputs, size_t top_k) = 0;
  /// Returns each candidate's BERTScore F1 against its original.
  virtual std::vector<std::vector<double>> compute_bert_score(std::span<const BertScoreInput> inputs) = 0;
};

}  // namespace xmutest
