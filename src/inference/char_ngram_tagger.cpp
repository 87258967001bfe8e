#include "xmutest/inference/char_ngram_tagger.h"

#include <cmath>

#include "xmutest/hub/state_dict.h"
#include "xmutest/text/script.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

constexpr const char* kTensorName = "weights";

struct Feature {
  uint32_t bucket;
  float value;
};
using Features = std::vector<Feature>;

// Saved weights depend on these exact features and hashes, so a change requires a new model format.
std::vector<Features> extract_features(const WordSequence& words, size_t bucket_count) {
  std::vector<std::string> word_keys{""};
  for (const Word& word : words) word_keys.push_back(make_word_key(word.text));
  word_keys.emplace_back();
  std::vector<Features> word_features(words.size());
  for (size_t word_index = 1; Features& features : word_features) {
    const auto add_feature = [&](char feature_type, std::string_view text, double value) {
      features.push_back({static_cast<uint32_t>(compute_hash64(feature_type + std::string(text)) % bucket_count),
                          static_cast<float>(value)});
    };
    const std::string padded_word = " " + word_keys[word_index] + " ";
    for (const std::string_view ngram : extract_char_ngrams(padded_word, 3, 5)) add_feature('c', ngram, 1);
    for (Feature& feature : features) feature.value /= std::sqrt(static_cast<float>(features.size()));
    add_feature('w', word_keys[word_index], 1);
    add_feature('p', word_keys[word_index - 1], 0.5);
    add_feature('n', word_keys[++word_index], 0.5);
    add_feature('l', "", std::log(words.size()) - 3);
    add_feature('b', "", 1);
  }
  return word_features;
}

double compute_logit(const Features& features, std::span<const float> weights) {
  double sum = 0;
  for (const auto& [bucket, value] : features) sum += weights[bucket] * value;
  return sum;
}

}  // namespace

// AdaGrad. The low epoch count and the nonzero initial accumulator act as regularization.
CharNgramTagger CharNgramTagger::train(std::span<const LabeledPost> posts, size_t benign_label, Random random) {
  constexpr int kEpochCount = 3;
  constexpr float kLearningRate = 0.25F;
  std::vector<std::pair<Features, float>> examples;
  for (const LabeledPost& post : posts) {
    if (!post.has_harmful_rationale(benign_label)) continue;
    for (size_t word_index = 0; Features& features : extract_features(post.words, kBucketCount))
      examples.emplace_back(std::move(features), post.rationale_targets[word_index++]);
  }
  CharNgramTagger tagger;
  std::vector<float> squared_gradient_sums(kBucketCount, 0.5F);
  for (int epoch = 0; epoch < kEpochCount; ++epoch) {
    random.shuffle(examples);
    for (const auto& [features, target] : examples) {
      const auto prediction_error =
          static_cast<float>(1 / (1 + std::exp(-compute_logit(features, tagger.weights_)))) - target;
      for (const auto& [bucket, value] : features) {
        const float gradient = prediction_error * value;
        squared_gradient_sums[bucket] += gradient * gradient;
        tagger.weights_[bucket] -= kLearningRate * gradient / std::sqrt(squared_gradient_sums[bucket]);
      }
    }
  }
  return tagger;
}

CharNgramTagger CharNgramTagger::load(const fs::path& path) {
  CharNgramTagger tagger;
  tagger.weights_ = read_floats(path, kTensorName, kBucketCount);
  return tagger;
}

void CharNgramTagger::save(const fs::path& path) const {
  save_safetensors(path, {{TensorToSave::from_values(kTensorName, weights_)}});
}

std::vector<double> CharNgramTagger::compute_logits(const WordSequence& words) const {
  std::vector<double> logits;
  for (const Features& features : extract_features(words, kBucketCount))
    logits.push_back(compute_logit(features, weights_));
  return logits;
}

}  // namespace xmutest
