#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "xmutest/data/labels.h"
#include "xmutest/inference/rationale_decoder.h"
#include "xmutest/text/words.h"
#include "xmutest/util/journal.h"

namespace xmutest {

/// One probability per class, in the order of the model's label set.
using Probabilities = std::vector<double>;

inline size_t argmax(const Probabilities& probabilities) {
  return static_cast<size_t>(std::ranges::max_element(probabilities) - probabilities.begin());
}

/// One score per word of a post.
using WordScores = std::vector<double>;

/// Selects an attribution method that needs access to the model's internals.
struct AttributionRequest {
  enum class Method : uint8_t {
    /// The first token's attention weights in the last layer, averaged over heads.
    attention,
    /// Integrated gradients of the predicted class's probability, with padding tokens as the baseline.
    gradients,
    /// The token classification head's probability that the word is harmful.
    head,
  };

  Method method = Method::attention;
  /// For `gradients`: the number of integration steps. If unset, it is chosen adaptively.
  std::optional<int> n_steps;
};

/// Without a rationale decoder, the rationale is the words whose head probability exceeds this threshold.
inline constexpr double kTokenHeadThreshold = 0.5;

/// Maps word sequences to class probabilities. Implementations batch and deduplicate internally, so callers should pass
/// all available sequences in one call.
class Classifier {
 public:
  Classifier() = default;
  Classifier(const Classifier&) = delete;
  Classifier& operator=(const Classifier&) = delete;
  virtual ~Classifier() = default;

  [[nodiscard]] virtual const LabelSet& label_set() const = 0;
  /// The numeric precision in use, such as "bf16".
  [[nodiscard]] virtual std::string precision() const = 0;
  /// Returns the factor by which callers should scale their CPU batch size to saturate the device.
  [[nodiscard]] virtual size_t get_batch_size_multiplier() const { return 1; }
  virtual std::vector<Probabilities> classify(std::span<const WordSequence> sequences) = 0;
  /// Returns the word scores of each post. Throws if the model does not support `request.method`.
  virtual std::vector<WordScores> compute_attributions(const AttributionRequest& request,
                                                       std::span<const WordSequence> posts);
  /// Records subsequent model outputs in the journal, which must outlive those calls. Fast models may ignore it.
  virtual void set_journal(Journal& /*journal*/) {}

  /// Set only for a guided model, whose token classification head is conditioned on the post being harmful.
  [[nodiscard]] std::optional<RationaleDecoder> rationale_decoder() const { return rationale_decoder_; }
  void set_rationale_decoder(std::optional<RationaleDecoder> rationale_decoder) {
    rationale_decoder_ = std::move(rationale_decoder);
  }

 private:
  std::optional<RationaleDecoder> rationale_decoder_;
};

}  // namespace xmutest
