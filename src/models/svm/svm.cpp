#include "xmutest/models/svm.h"

#include <cmath>
#include <numeric>

#include "tfidf.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Returns the weights, followed by the bias, that minimize `|w|² / 2 + svm_c · Σ max(0, 1 - y w·x)²`, by the method of
/// "A Dual Coordinate Descent Method for Large-scale Linear SVM".
std::vector<float> fit_binary_svm(std::span<const SparseVector> vectors, std::span<const float> signed_labels,
                                  size_t feature_count, double svm_c, Random random) {
  constexpr int kMaxEpochCount = 1000;
  constexpr float kTolerance = 0.003F;
  const auto ridge_term = static_cast<float>(0.5 / svm_c);
  std::vector<float> weights(feature_count + 1);
  std::vector<float> dual_variables(vectors.size());
  std::vector<float> hessian_diagonal(vectors.size(), 1 + ridge_term);
  for (size_t i = 0; i < vectors.size(); ++i) {
    for (const SparseEntry& entry : vectors[i]) hessian_diagonal[i] += entry.value * entry.value;
  }
  std::vector<size_t> example_order(vectors.size());
  std::ranges::iota(example_order, 0);
  float max_gradient = HUGE_VALF;
  for (int epoch = 0; epoch < kMaxEpochCount && max_gradient > kTolerance; ++epoch) {
    max_gradient = 0;
    random.shuffle(example_order);
    for (const size_t i : example_order) {
      float margin = weights.back();
      for (const auto& [column, value] : vectors[i]) margin += weights[column] * value;
      const float gradient = signed_labels[i] * margin - 1 + ridge_term * dual_variables[i];
      if (dual_variables[i] == 0 && gradient >= 0) continue;
      max_gradient = std::max(max_gradient, std::abs(gradient));
      const float dual_variable = std::max(dual_variables[i] - gradient / hessian_diagonal[i], 0.0F);
      const float step = signed_labels[i] * (dual_variable - std::exchange(dual_variables[i], dual_variable));
      for (const auto& [column, value] : vectors[i]) weights[column] += step * value;
      weights.back() += step;
    }
  }
  return weights;
}

class Svm final : public Classifier {
 public:
  /// `weights` is [features + 1, labels]; its last row holds the biases.
  Svm(TfIdfVectorizer vectorizer, std::vector<float> weights, LabelSet label_set)
      : vectorizer_(std::move(vectorizer)), weights_(std::move(weights)), label_set_(std::move(label_set)) {}

  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return "fp32"; }

  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override {
    const size_t num_labels = label_set_.size();
    std::vector<Probabilities> probabilities;
    for (const WordSequence& words : sequences) {
      Probabilities& scores =
          probabilities.emplace_back(weights_.end() - std::ssize(label_set_.names()), weights_.end());
      for (const auto& [column, value] : vectorizer_(words)) {
        for (size_t label = 0; label < num_labels; ++label)
          scores[label] += weights_[column * num_labels + label] * value;
      }
      const double max_score = std::ranges::max(scores);
      double exp_sum = 0;
      for (double& value : scores) exp_sum += value = std::exp(value - max_score);
      for (double& value : scores) value /= exp_sum;
    }
    return probabilities;
  }

  /// The calibration is folded into the saved weights.
  void save(const fs::path& path, const Calibration& calibration) const {
    std::vector<float> weights = weights_;
    for (float& weight : weights) weight *= static_cast<float>(calibration.inverse_temperature);
    const std::vector<float> serialized_terms = vectorizer_.serialize();
    save_safetensors(
        path, {{TensorToSave::from_values("terms", serialized_terms), TensorToSave::from_values("weights", weights)}});
  }

 private:
  TfIdfVectorizer vectorizer_;
  std::vector<float> weights_;
  LabelSet label_set_;
};

}  // namespace

// One-vs-rest. With two labels, the second's weights are the negation of the first's.
ValidationResult train_svm(std::span<const LabeledPost> training_posts, std::span<const LabeledPost> validation_posts,
                           const LabelSet& label_set, double svm_c, Random random, const fs::path& path) {
  std::vector<SparseVector> vectors;
  TfIdfVectorizer vectorizer(training_posts, vectors);
  const size_t num_labels = label_set.size();
  std::vector<float> weights((vectorizer.column_count() + 1) * num_labels);
  for (size_t label = 0; label < (num_labels == 2 ? 1 : num_labels); ++label) {
    std::vector<float> signed_labels;
    for (const LabeledPost& post : training_posts) signed_labels.push_back(post.label == label ? 1 : -1);
    for (size_t row = 0; const float weight :
                         fit_binary_svm(vectors, signed_labels, vectorizer.column_count(), svm_c, random.fork(label))) {
      if (num_labels == 2) weights[row * num_labels + 1] = -weight;
      weights[row++ * num_labels + label] = weight;
    }
  }
  Svm svm(std::move(vectorizer), std::move(weights), label_set);
  ValidationResult result = validate_classifier(svm, validation_posts, training_posts);
  svm.save(path, result.calibration);
  return result;
}

std::unique_ptr<Classifier> load_svm(const fs::path& path, LabelSet label_set) {
  TfIdfVectorizer vectorizer(read_floats(path, "terms", TfIdfVectorizer::kValuesPerColumn));
  std::vector<float> weights = read_floats(path, "weights", (vectorizer.column_count() + 1) * label_set.size());
  return std::make_unique<Svm>(std::move(vectorizer), std::move(weights), std::move(label_set));
}

}  // namespace xmutest
