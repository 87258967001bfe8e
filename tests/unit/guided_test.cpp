#include <numeric>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/explain/explainers.h"
#include "xmutest/inference/char_ngram_tagger.h"
#include "xmutest/metrics/plausibility.h"
#include "xmutest/training/validation.h"

namespace xmutest {
namespace {

double compute_objective(const Mask& mask, const WordScores& probabilities, const RationaleDecoder& decoder) {
  double expected_true_positives = 0;
  for (size_t word = 0; word < mask.size(); ++word) expected_true_positives += mask[word] * probabilities[word];
  const auto word_count = static_cast<double>(count_nonzero(mask));
  const double probability_sum = std::reduce(probabilities.begin(), probabilities.end());
  return (2 * expected_true_positives - decoder.word_cost * probability_sum * word_count -
          decoder.span_cost * static_cast<double>(extract_spans(mask).size() - 1)) /
         (word_count + decoder.length_weight * probability_sum);
}

TEST(RationaleDecoderTest, MaximizesObjectiveOverAllMasks) {
  for_each_seed(200, [](Random& random) {
    WordScores probabilities(1 + random.next() % 8);
    for (double& value : probabilities) value = random.next() % 5 == 0 ? 0 : random.uniform();
    const RationaleDecoder decoder{
        .length_weight = 3 * random.uniform(), .span_cost = random.uniform(), .word_cost = random.uniform() / 9};
    const Mask decoded_mask = decoder.decode(probabilities);
    ASSERT_GT(count_nonzero(decoded_mask), 0U);
    double best_objective = 0;
    for (unsigned bits = 1; bits < 1U << probabilities.size(); ++bits) {
      Mask candidate_mask(probabilities.size());
      for (size_t word = 0; word < candidate_mask.size(); ++word) candidate_mask[word] = (bits >> word) & 1U;
      best_objective = std::max(best_objective, compute_objective(candidate_mask, probabilities, decoder));
    }
    EXPECT_NEAR(compute_objective(decoded_mask, probabilities, decoder), best_objective, 1e-12);
  });
}

TEST(RationaleDecoderTest, SpanCostMergesSpansAndDropsIsolatedWords) {
  const WordScores probabilities{0.9, 0.3, 0.9, 0, 0, 0, 0.5};
  EXPECT_THAT(RationaleDecoder({.length_weight = 1, .span_cost = 0}).decode(probabilities),
              ElementsAre(1, 0, 1, 0, 0, 0, 1));
  EXPECT_THAT(RationaleDecoder({.length_weight = 1, .span_cost = 0.5}).decode(probabilities),
              ElementsAre(1, 1, 1, 0, 0, 0, 0));
}

TEST(CalibrationTest, RecoversKnownTemperatureAndStaysBoundedOnSeparableData) {
  const Calibration distortion{.inverse_temperature = 2.5};
  Random random(1);
  std::vector<Probabilities> true_probabilities;
  std::vector<Probabilities> predictions;
  std::vector<size_t> gold;
  for (int post = 0; post < 20'000; ++post) {
    const double first_probability = random.uniform();
    const double second_probability = (1 - first_probability) * random.uniform();
    predictions.push_back(distortion.apply(true_probabilities.emplace_back(
        Probabilities{first_probability, second_probability, 1 - first_probability - second_probability})));
    const double uniform_sample = random.uniform();
    gold.push_back(uniform_sample < first_probability                        ? 0
                   : uniform_sample < first_probability + second_probability ? 1
                                                                             : 2);
  }
  const std::vector<double> class_weights{1, 1, 1};
  const Calibration fitted_calibration = Calibration::fit(predictions, gold, class_weights);
  for (size_t post = 0; post < 50; ++post)
    EXPECT_THAT(fitted_calibration.apply(predictions[post]), Pointwise(DoubleNear(0.02), true_probabilities[post]));

  const std::vector<Probabilities> separable_predictions{{0.9, 0.1}, {0, 1}};
  // The regularized loss is minimal where scale - 1 = ln(9) / (1 + 9^scale).
  EXPECT_NEAR(Calibration::fit(separable_predictions, std::vector<size_t>{0, 1}, class_weights).inverse_temperature,
              1.1595, 0.001);
  // If every prediction is wrong, the optimum is negative, so the scale stops at its lower bound.
  EXPECT_DOUBLE_EQ(
      Calibration::fit(separable_predictions, std::vector<size_t>{1, 0}, class_weights).inverse_temperature, 0.1);
}

TEST(MaskingAugmentationTest, LabelsCopyHarmfulOnlyIfRationaleIsVisible) {
  const auto make_post = [](const char* text, size_t label, std::vector<float> target) {
    return LabeledPost{
        .words = to_word_sequence(split_words(text)), .label = label, .rationale_targets = std::move(target)};
  };
  const std::vector posts{make_post("you utter clown", 2, {0.3F, 0.5F, 1}), make_post("fool", 1, {1}),
                          make_post("no marks", 1, {}), make_post("a fine day", 0, {1, 1, 1})};
  std::vector<std::string> copies;
  for (const LabeledPost& copy : augment_with_masking(posts, 0, Random(1))) {
    std::string& line = copies.emplace_back(std::to_string(copy.label));
    for (const Word& word : copy.words) line += " " + std::string(word.is_masked ? "_" : word.text);
  }
  EXPECT_THAT(copies,
              ElementsAre("0 you _ _", "2 _ utter clown", "0 _", testing::AnyOf("0 a _ _", "0 _ fine day", "0 _ _ _")));
}

/// "clown", "fool" and "toad" each make a post hateful. The word head scores them 0.95, 0.3 and 0.
class WordHeadClassifier final : public Classifier {
 public:
  WordHeadClassifier() {
    label_set_.resolve_benign_labels();
    set_rationale_decoder(RationaleDecoder());
  }

  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return "fp32"; }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override {
    call_count += sequences.size();
    const auto is_insult = [](Word word) {
      return !word.is_masked && (word.text == "clown" || word.text == "fool" || word.text == "toad");
    };
    std::vector<Probabilities> predictions;
    for (const WordSequence& words : sequences)
      predictions.push_back(std::ranges::any_of(words, is_insult) ? Probabilities{0.9, 0.1} : Probabilities{0.2, 0.8});
    return predictions;
  }
  std::vector<WordScores> compute_attributions(const AttributionRequest& /*probe*/,
                                               std::span<const WordSequence> posts) override {
    std::vector<WordScores> attributions;
    for (const WordSequence& words : posts) {
      attributions.emplace_back();
      for (const Word& word : words)
        attributions.back().push_back(word.text == "clown"  ? 0.95
                                      : word.text == "fool" ? 0.3
                                      : word.text == "toad" ? 0
                                                            : 0.01);
    }
    return attributions;
  }

  size_t call_count = 0;

 private:
  LabelSet label_set_{{"hate", "normal"}};
};

class GuidedExplainerTest : public testing::Test {
 protected:
  Explanation explain_text(const std::string& text) {
    return explain_posts(classifier, explainer, {{{.id = "1", .text = text}}}).front();
  }
  static double get_comprehensiveness(const Explanation& record) {
    return record.faithfulness.value_or(FaithfulnessScores{-1, -1}).comprehensiveness;
  }

  WordHeadClassifier classifier;
  Explainer explainer = Explainer::from_name("guided");
};

TEST_F(GuidedExplainerTest, FaithfulCandidateCostsTwoExtraCalls) {
  const Explanation record = explain_text("what a clown you are");
  EXPECT_THAT(record.rationale, ElementsAre(0, 0, 1, 0, 0));
  EXPECT_NEAR(get_comprehensiveness(record), 0.7, 1e-8);
  EXPECT_EQ(classifier.call_count, 3U);
}

TEST_F(GuidedExplainerTest, ExpandsRationaleUntilFaithful) {
  const Explanation expanded_record = explain_text("clown and also a fool");
  EXPECT_THAT(expanded_record.rationale, ElementsAre(1, 0, 0, 0, 1));
  EXPECT_NEAR(get_comprehensiveness(expanded_record), 0.7, 1e-8);
  explainer.top_k = 1;
  EXPECT_EQ(get_comprehensiveness(explain_text("clown and also a fool")), 0);
}

TEST_F(GuidedExplainerTest, KeepsCandidateAndReportsItsScoresIfExpansionFails) {
  const Explanation record = explain_text("clown a b c d e f g h i j toad");
  EXPECT_EQ(count_nonzero(record.rationale), 1U);
  EXPECT_EQ(get_comprehensiveness(record), 0);
}

TEST_F(GuidedExplainerTest, SkipsFaithfulnessCheckForBenignPost) {
  EXPECT_FALSE(explain_text("a fine day").faithfulness);
  EXPECT_EQ(classifier.call_count, 1U);
}

TEST_F(GuidedExplainerTest, FallsBackToNgramsWithoutWordHead) {
  classifier.set_rationale_decoder(std::nullopt);
  const Explanation record = explain_text("toad and fool clown");
  EXPECT_THAT(record.rationale, ElementsAre(1, 0, 1, 1));
  EXPECT_NEAR(get_comprehensiveness(record), 0.7, 1e-8);
}

TEST_F(GuidedExplainerTest, SkipsCalibrationIfValidationSetLacksClass) {
  std::vector<LabeledPost> posts(50, {.words = {{"clown"}}, .label = 0});
  EXPECT_EQ(validate_classifier(classifier, posts, posts).calibration.inverse_temperature, 1);
  posts.push_back({.words = {{"fine"}}, .label = 1});
  EXPECT_LT(validate_classifier(classifier, posts, posts).calibrated_metrics.loss,
            validate_classifier(classifier, posts, {}).calibrated_metrics.loss);
}

TEST_F(GuidedExplainerTest, CalibrationIsInvariantToValidationClassRatio) {
  // The classifier misses two of five harmful posts, and no benign one.
  const auto make_posts = [](size_t harmful_count, size_t benign_count) {
    std::vector<LabeledPost> posts(benign_count, {.words = {{"fine"}}, .label = 1});
    for (size_t index = 0; index < harmful_count; ++index)
      posts.push_back({.words = {{index % 5 < 3 ? "clown" : "fine"}}, .label = 0});
    return posts;
  };
  const std::vector<LabeledPost> balanced_posts = make_posts(100, 100);
  const double expected_scale =
      validate_classifier(classifier, balanced_posts, balanced_posts).calibration.inverse_temperature;
  EXPECT_NEAR(expected_scale, 0.952, 0.001);
  EXPECT_NEAR(validate_classifier(classifier, make_posts(5, 195), balanced_posts).calibration.inverse_temperature,
              expected_scale, 1e-9);
}

TEST_F(GuidedExplainerTest, TuningFitsValidationRationalesWithinLengthLimit) {
  const WordSequence words = to_word_sequence(split_words("a clown fool fool"));
  const auto tune_and_decode = [&](const std::vector<LabeledPost>& pattern) {
    std::vector<LabeledPost> posts;
    for (const LabeledPost& post : pattern) posts.insert(posts.end(), TuningResult::kMinPostCount, post);
    RationaleDecoder decoder;
    EXPECT_TRUE(tune_rationale_decoder(decoder, classifier, posts).has_enough_posts());
    return decoder.decode(classifier.compute_attributions({}, {{words}}).front());
  };
  const LabeledPost short_rationale_post{.words = words, .rationale_targets = {0, 1, 0, 0}};
  const LabeledPost long_rationale_post{.words = words, .rationale_targets = {0, 1, 1, 1}};
  EXPECT_THAT(tune_and_decode({long_rationale_post}), ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(tune_and_decode({short_rationale_post, long_rationale_post, long_rationale_post}),
              ElementsAre(0, 1, 0, 0));
}

TEST_F(GuidedExplainerTest, TuningRequiresMinimumRationaleCount) {
  const LabeledPost annotated_post{.words = to_word_sequence(split_words("a clown fool fool")),
                                   .rationale_targets = {0, 1, 1, 1}};
  std::vector posts(TuningResult::kMinPostCount - 1, annotated_post);
  posts.push_back({.words = annotated_post.words});
  RationaleDecoder decoder;
  EXPECT_FALSE(tune_rationale_decoder(decoder, classifier, posts).has_enough_posts());
  posts.push_back(annotated_post);
  EXPECT_TRUE(tune_rationale_decoder(decoder, classifier, posts).has_enough_posts());
}

TEST_F(GuidedExplainerTest, CharNgramTaggerFindsVariantsMissedByWordHead) {
  const auto make_post = [](const char* text, std::vector<float> target) {
    return LabeledPost{.words = to_word_sequence(split_words(text)), .rationale_targets = std::move(target)};
  };
  std::vector posts(200, make_post("such a toadface here", {0, 0, 1, 0}));
  posts.resize(400, make_post("toadface is what you are", {1, 0, 0, 0, 0}));
  RationaleDecoder decoder{.ngram_tagger =
                               std::make_shared<CharNgramTagger>(CharNgramTagger::train(posts, 1, Random(1)))};
  ASSERT_TRUE(tune_rationale_decoder(decoder, classifier, std::span(posts).first(TuningResult::kMinPostCount))
                  .has_enough_posts());
  EXPECT_GT(decoder.ngram_weight, 0.5);
  classifier.set_rationale_decoder(decoder);
  const Explanation record = explain_text("you are such TOADFACES! here");
  EXPECT_EQ(std::ranges::max_element(record.scores) - record.scores.begin(), 3);
}

}  // namespace
}  // namespace xmutest
