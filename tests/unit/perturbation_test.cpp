#include <numeric>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/explain/explainers.h"

namespace xmutest {
namespace {

/// "you" and "clown" together add 0.5 to the probability of "hate", and "fool" adds 0.3.
class RuleClassifier final : public Classifier {
 public:
  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return "fp32"; }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override {
    call_count += sequences.size();
    max_batch_size = std::max(max_batch_size, sequences.size());
    std::vector<Probabilities> probabilities;
    for (const WordSequence& words : sequences) {
      const auto contains_word = [&](std::string_view text) {
        return std::ranges::any_of(words, [&](Word word) { return !word.is_masked && word.text == text; });
      };
      has_masked_input |= std::ranges::any_of(words, &Word::is_masked);
      const double hate_probability =
          0.1 + (contains_word("you") && contains_word("clown") ? 0.5 : 0) + (contains_word("fool") ? 0.3 : 0);
      probabilities.push_back({hate_probability, 1 - hate_probability});
    }
    return probabilities;
  }

  size_t call_count = 0;
  size_t max_batch_size = 0;
  bool has_masked_input = false;

 private:
  LabelSet label_set_{{"hate", "normal"}};
};

class PerturbationExplainerTest : public testing::Test {
 protected:
  Explanation explain_text(const char* method, const std::string& text, int sample_count = 500) {
    explainer.method_index = Explainer::from_name(method).method_index;
    explainer.sample_count = sample_count;
    return explain_posts(classifier, explainer, {{{.id = "1", .text = text}}}).front();
  }

  RuleClassifier classifier;
  Explainer explainer;
};

TEST_F(PerturbationExplainerTest, LimeMatchesReferencePackage) {
  const Json reference = read_json_object(get_fixture_path("references/lime.json"));
  EXPECT_THAT(explain_text("lime", reference["text"], 100'000).scores,
              Pointwise(DoubleNear(0.004), reference["scores"].get<WordScores>()));
  EXPECT_FALSE(classifier.has_masked_input);
}

TEST_F(PerturbationExplainerTest, ShapIsExactOnShortPostAndEvaluatesEachCoalitionOnce) {
  EXPECT_THAT(explain_text("shap", "you are a clown fool !").scores,
              Pointwise(DoubleNear(1e-6), {0.25, 0.0, 0.0, 0.25, 0.3, 0.0}));
  EXPECT_EQ(classifier.call_count, 64U);
  EXPECT_THAT(explain_text("shap", "fool").scores, Pointwise(DoubleNear(1e-6), {-0.3}));
}

TEST_F(PerturbationExplainerTest, ShapRespectsSampleBudgetAndIsAdditive) {
  for_each_seed(60, [&](Random& random) {
    std::string text = "you clown fool";
    for (uint64_t word = random.next() % 60; word > 0; --word) text += " and";
    const size_t sample_count = 10 + random.next() % 600;
    classifier.call_count = 0;
    const WordScores scores = explain_text("shap", text, static_cast<int>(sample_count)).scores;
    EXPECT_NEAR(std::reduce(scores.begin(), scores.end()), 0.8, 1e-5);
    EXPECT_LE(classifier.call_count, sample_count + 2);
    // Without three-way interactions, complementary coalition pairs give exact values once they have full rank.
    if (sample_count <= 8 * scores.size()) return;
    EXPECT_THAT(std::span(scores).first(3), Pointwise(DoubleNear(1e-4), {0.25, 0.25, 0.3}));
  });
}

TEST_F(PerturbationExplainerTest, OcclusionAndTrivialBaselinesGiveExpectedScores) {
  EXPECT_THAT(explain_text("occlusion", "you a clown fool").scores, Pointwise(DoubleNear(1e-8), {0.5, 0.0, 0.5, 0.3}));
  EXPECT_TRUE(classifier.has_masked_input);
  EXPECT_THAT(explain_text("all", "a b c").rationale, ElementsAre(1, 1, 1));
  EXPECT_EQ(count_nonzero(explain_text("random", "a b c d e f").rationale), 3U);
  explainer.top_k = 1;
  EXPECT_THAT(explain_text("occlusion", "a fool you clown").rationale, ElementsAre(0, 0, 1, 0));
}

TEST_F(PerturbationExplainerTest, ScoresDependOnSeedButNotPostOrder) {
  const std::vector<Post> posts{{.id = "1", .text = "you are a clown"},
                                {.id = "2", .text = "a fool a b c d e f g h i you"}};
  for (const char* method : {"lime", "shap", "random"}) {
    const WordScores single_post_scores = explain_text(method, posts[1].text, 30).scores;
    EXPECT_EQ(explain_posts(classifier, explainer, posts)[1].scores, single_post_scores) << method;
  }
  const WordScores first_seed_scores = explain_text("lime", posts[0].text).scores;
  explainer.seed = 2;
  EXPECT_NE(explain_text("lime", posts[0].text).scores, first_seed_scores);
}

TEST_F(PerturbationExplainerTest, BatchSizeIsIndependentOfSampleCount) {
  explain_text("lime", "you are a clown and a fool", 5000);
  const size_t expected_batch_size = classifier.max_batch_size;
  explain_text("lime", "you are a clown and a fool", 50'000);
  EXPECT_EQ(classifier.max_batch_size, expected_batch_size);
}

}  // namespace
}  // namespace xmutest
