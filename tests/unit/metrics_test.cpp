#include <numbers>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/data/target_groups.h"
#include "xmutest/metrics/bootstrap.h"

namespace xmutest {
namespace {

using enum Metric;

MetricValues compute_plausibility(const std::vector<RationalePair>& posts, Protocol protocol = Protocol::eraser) {
  PlausibilityAccumulator accumulator;
  for (const RationalePair& post : posts) accumulator.add(RationaleCounts::compute(post, protocol));
  MetricValues metrics;
  accumulator.write_metrics(protocol, metrics);
  return metrics;
}

TEST(PlausibilityTest, RandomBaselineIsMeanOverAllMasks) {
  const std::vector<uint8_t> gold{1, 1, 0, 1, 0};
  std::vector<uint8_t> mask{0, 0, 0, 1, 1};
  const MetricValues baselines = compute_plausibility({{gold, mask}});
  double token_f1_sum = 0;
  for (int i = 0; i < 10; ++i, std::ranges::next_permutation(mask))
    token_f1_sum += compute_plausibility({{gold, mask}})[token_f1].value();
  EXPECT_NEAR(baselines[token_f1_random].value(), token_f1_sum / 10, 1e-12);
  EXPECT_NEAR(baselines[token_f1_mean_random].value(), token_f1_sum / 10, 1e-12);
  EXPECT_NEAR(baselines[token_f1_all_words].value(), 0.75, 1e-12);
  EXPECT_FALSE(baselines[auprc]);
}

TEST(PlausibilityTest, HateBrXplainComparesWordSetsWithBestAnnotator) {
  const RationalePair repeated_word_pair{.gold_mask = {1, 0, 1, 1},
                                         .predicted_mask = {0, 1, 0, 0},
                                         .words = {"dog", "dog", "eat", "world"},
                                         .annotator_masks = {{0, 0, 1, 1}, {}, {1, 0, 1, 0}}};
  const RationalePair partial_match{.gold_mask = {1, 1, 1}, .predicted_mask = {1, 0, 0}, .words = {"a", "b", "c"}};
  const MetricValues metrics = compute_plausibility({repeated_word_pair, partial_match}, Protocol::hatebrxplain);
  EXPECT_NEAR(metrics[token_f1_mean].value(), (2.0 / 3 + 0.5) / 2, 1e-12);
  EXPECT_EQ(metrics[iou_f1_mean], 0.5);
  EXPECT_FALSE(metrics[token_f1]);
}

/// Returns a run that is correct on the first `correct_count` of 400 posts.
std::vector<Scorer> make_run(size_t correct_count) {
  std::vector<ExampleMetrics> posts(400);
  for (size_t i = 0; i < posts.size(); ++i) posts[i].labels = {i % 2, (i + (i < correct_count ? 0 : 1)) % 2};
  return {Scorer(posts, 0, Protocol::eraser)};
}

TEST(BootstrapTest, ComputesBinomialIntervalAndPairedTest) {
  const auto results =
      run_bootstrap({{make_run(200), make_run(210), make_run(201), {make_run(100)[0], make_run(300)[0]}}}, 0, 4000);
  const Estimate baseline_accuracy = results[0][accuracy].value();
  EXPECT_EQ(baseline_accuracy.value, 0.5);
  EXPECT_NEAR(baseline_accuracy.interval.value().low, 0.5 - 1.96 * 0.025, 0.004);
  EXPECT_NEAR(baseline_accuracy.interval.value().high, 0.5 + 1.96 * 0.025, 0.004);
  EXPECT_FALSE(baseline_accuracy.difference || baseline_accuracy.standard_deviation || results[0][token_f1]);
  // The intervals overlap, but the second is never worse on any post.
  const PairedDifference improvement = results[1][accuracy].value().difference.value();
  EXPECT_NEAR(improvement.value, 0.025, 1e-12);
  EXPECT_LT(improvement.p_value, 0.002);
  EXPECT_NEAR(results[2][accuracy].value().difference.value().p_value, 2 / std::numbers::e, 0.04);
  EXPECT_NEAR(results[3][accuracy].value().standard_deviation.value(), std::sqrt(0.125), 1e-12);
}

TEST(BootstrapTest, WeightIsEquivalentToRepeatingPost) {
  for_each_seed(50, [](Random& random) {
    std::vector<ExampleMetrics> posts;
    std::vector<ExampleMetrics> repeated_posts;
    std::vector<double> weights;
    for (int i = 0; i < 20; ++i) {
      const double p = static_cast<double>(random.next() % 5) / 4;
      posts.push_back({.labels = std::pair(random.next() % 2, random.next() % 2),
                       .probabilities = {p, 1 - p},
                       .target_groups = {i % 2 == 0 ? "a" : "b"},
                       .rationale_counts =
                           RationaleCounts::compute({{1, 0, 1}, {p > 0.5, 1, p > 0}, {p, 0.3, 0.6}}, Protocol::eraser),
                       .metric_values = {{sufficiency, p}}});
      weights.push_back(static_cast<double>(random.next() % 3));
      repeated_posts.insert(repeated_posts.end(), static_cast<size_t>(weights.back()), posts.back());
    }
    const MetricValues weighted_metrics = Scorer(posts, 0, Protocol::eraser).compute_metrics({weights});
    const MetricValues unweighted_metrics = Scorer(repeated_posts, 0, Protocol::eraser).compute_metrics();
    for (size_t i = 0; i < kMetricCount; ++i)
      EXPECT_NEAR(weighted_metrics.values[i].value_or(-9), unweighted_metrics.values[i].value_or(-9), 1e-12) << i;
  });
}

TEST(BiasTest, MatchesScikitLearn) {
  const Json reference = read_json_object(get_fixture_path("references/bias.json"));
  std::vector<BiasMetrics::Post> posts;
  for (const Json& post : reference["posts"]) posts.push_back({post["harmful"], post["probability"], post["targets"]});
  MetricValues metrics;
  BiasMetrics(posts).write_metrics({}, metrics);
  EXPECT_NEAR(metrics[bias_subgroup].value(), reference["subgroup"], 1e-12);
  EXPECT_NEAR(metrics[bias_bpsn].value(), reference["bpsn"], 1e-12);
  EXPECT_NEAR(metrics[bias_bnsp].value(), reference["bnsp"], 1e-12);
}

TEST(BiasTest, TargetGroupRequiresTwoAnnotatorsUnlessListedDirectly) {
  EXPECT_THAT(
      parse_target_groups(R"([{"target": ["Women", "None"]}, {"target": ["Arab", "Women"]}, {"target": ["None"]}])"),
      ElementsAre("Women"));
  EXPECT_THAT(parse_target_groups("{'label': [0, 1], 'target': [['Arab'], ['Arab', 'Women']]}"), ElementsAre("Arab"));
  EXPECT_THAT(parse_target_groups("['gay people', 'Other']"), ElementsAre("gay people"));
  EXPECT_THAT(parse_target_groups("women; gay people"), ElementsAre("gay people", "women"));
  EXPECT_THAT(parse_target_groups(" "), IsEmpty());
}

TEST(ClassificationMetricsTest, MatchesScikitLearn) {
  const Json reference = read_json_object(get_fixture_path("references/classification.json"));
  ASSERT_EQ(reference["cases"].size(), 3U);
  for (const Json& test_case : reference["cases"]) {
    const std::vector<size_t> gold = test_case["gold"];
    const std::vector<size_t> predicted_labels = test_case["predicted"];
    const std::vector<std::vector<double>> probabilities = test_case["probabilities"];
    const ConfusionCounts confusion(gold, predicted_labels);
    EXPECT_NEAR(confusion.compute_accuracy().value(), test_case["accuracy"], 1e-12);
    EXPECT_NEAR(confusion.get_harmful_counts(0).compute_f1().value(), test_case["f1"], 1e-12);
    EXPECT_NEAR(confusion.compute_macro_f1().value(), test_case["macro_f1"], 1e-12);
    EXPECT_NEAR(Auroc(gold, probabilities).compute().value(), test_case["auroc"], 1e-12);
  }
}

TEST(ClassificationMetricsTest, UndefinedMetricsAreEmpty) {
  const std::vector<size_t> benign_labels{0, 0};
  EXPECT_FALSE(ConfusionCounts(benign_labels, benign_labels).get_harmful_counts(0).compute_f1());
  EXPECT_FALSE(Auroc(benign_labels, {{{0.9, 0.1}, {0.8, 0.2}}}).compute());
  EXPECT_FALSE(ConfusionCounts({}, {}).compute_accuracy());
  EXPECT_FALSE(compute_plausibility({})[token_f1]);
}

}  // namespace
}  // namespace xmutest
