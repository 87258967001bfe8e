#pragma once

#include <memory>

#include "xmutest/inference/classifier.h"

namespace xmutest {

/// Returns `posts` with `*` in place of each word whose `tagger` probability is at most kTokenHeadThreshold.
std::vector<WordSequence> mask_untagged_words(Classifier& tagger, std::span<const WordSequence> posts);

/// BERT2BERT: `tagger` selects rationale words, and `classifier` classifies the post from those words only.
class GatedClassifier final : public Classifier {
 public:
  GatedClassifier(std::unique_ptr<Classifier> tagger, std::unique_ptr<Classifier> classifier)
      : tagger_(std::move(tagger)), classifier_(std::move(classifier)) {}

  [[nodiscard]] const LabelSet& label_set() const override { return classifier_->label_set(); }
  [[nodiscard]] std::string precision() const override { return classifier_->precision(); }
  [[nodiscard]] size_t get_batch_size_multiplier() const override { return classifier_->get_batch_size_multiplier(); }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override;
  std::vector<WordScores> compute_attributions(const AttributionRequest& request,
                                               std::span<const WordSequence> posts) override;
  void set_journal(Journal& journal) override;

 private:
  std::unique_ptr<Classifier> tagger_, classifier_;
};

}  // namespace xmutest
