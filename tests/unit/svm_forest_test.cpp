#include <cmath>
#include <set>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/data/split.h"
#include "xmutest/models/forest.h"
#include "xmutest/models/svm.h"

namespace xmutest {
namespace {

class SvmForestTest : public TempDirectoryTest {
 protected:
  static WordSequence get_words(const Json& row) {
    return to_word_sequence(split_words(row["text"].get_ref<const std::string&>()));
  }

  /// The label depends on the interaction of features 2 and 5, out of eight.
  static LabeledFeatures make_checkerboard(Random& random, size_t row_count) {
    LabeledFeatures data;
    while (data.labels.size() < row_count) {
      std::vector<double>& row = data.features.emplace_back(8);
      std::ranges::generate(row, [&] { return random.uniform(); });
      data.labels.push_back(row[2] > 0.8 ? 2 : (row[2] > 0.4) == (row[5] > 0.5) ? 1 : 0);
    }
    return data;
  }
};

TEST_F(SvmForestTest, SvmMarginsMatchScikitLearn) {
  const Json reference = read_json_object(get_fixture_path("references/svm.json"));
  LabelSet label_set({"normal", "offensive"});
  std::vector<LabeledPost> training_set;
  for (const Json& row : reference["training"])
    training_set.push_back({.words = get_words(row), .label = row["label"] == "normal" ? 0U : 1U});
  // A single-class validation set disables calibration, so the log-odds are twice the margin.
  train_svm(training_set, std::span(training_set).first(1), label_set, 1, Random(1), get_path("svm"));
  const auto svm = load_svm(get_path("svm"), label_set);
  ASSERT_EQ(reference["posts"].size(), 20U);
  for (size_t i = 0; const Json& row : reference["posts"]) {
    const Probabilities probabilities = svm->classify({{get_words(row)}}).front();
    EXPECT_NEAR(std::log(probabilities[1] / probabilities[0]) / 2, reference["margins"][i++], 0.005) << row;
  }
}

TEST_F(SvmForestTest, MulticlassSvmIgnoresMaskedWords) {
  const std::vector<LabeledPost> posts{{{{"nice"}, {"day"}}, 0}, {{{"vile"}, {"day"}}, 1}, {{{"buy"}, {"now"}}, 2}};
  const LabelSet label_set({"normal", "hate", "spam"});
  train_svm(posts, posts, label_set, 1, Random(1), get_path("svm"));
  const auto svm = load_svm(get_path("svm"), label_set);
  for (const LabeledPost& post : posts) EXPECT_EQ(argmax(svm->classify({{post.words}}).front()), post.label);
  const std::vector<WordSequence> sequences{{{.text = "vile", .is_masked = true}, {"day"}}, {{"day"}}};
  const auto probabilities = svm->classify(sequences);
  EXPECT_EQ(probabilities[0], probabilities[1]);
}

TEST_F(SvmForestTest, ForestLearnsInteractionAndIsInvariantToThreadsAndSerialization) {
  Random random(0);
  const LabeledFeatures training_set = make_checkerboard(random, 1000);
  const LabeledFeatures test_set = make_checkerboard(random, 200);
  Forest forest = Forest::fit(training_set, 3, Random(1), 1);
  const Forest unpruned_forest = Forest::fit(training_set, 3, Random(1), 3);
  const auto [depth, macro_f1] = forest.tune_depth(test_set);
  EXPECT_GT(macro_f1, 0.93);
  forest.save(get_path("forest"));
  const Forest loaded_forest = Forest::load(get_path("forest"), 3);
  for (const auto& row : test_set.features)
    EXPECT_EQ(loaded_forest.predict_proba(row), unpruned_forest.predict_proba(row, depth));
}

TEST(SplitByFoldsTest, StratifiesFoldsAndGroupsDuplicates) {
  for_each_seed(30, [](Random& random) {
    std::vector<Post> posts(60 + random.next() % 100);
    for (Post& post : posts) {
      const uint64_t text = random.next() % 120;
      post = {.text = fmt::format("post{}{}", random.next() % 2 == 0 ? " " : "  ", text),
              .label = text % 3 == 0 ? "hate" : "no"};
    }
    const size_t fold_count = 2 + random.next() % 5;
    std::vector<size_t> test_counts(posts.size());
    std::set<size_t> hateful_counts;
    for (size_t fold = 0; fold < fold_count; ++fold) {
      std::vector<Split> splits = split_posts_by_folds(posts, fold_count, fold, 0.1, random);
      EXPECT_EQ(group_duplicates(posts, splits), 0U);
      EXPECT_GT(std::ranges::count(splits, Split::val), 0);
      std::set<std::string> hateful_texts;
      for (size_t i = 0; i < posts.size(); ++i) {
        if (splits[i] != Split::test) continue;
        ++test_counts[i];
        if (posts[i].label == "hate") hateful_texts.insert(canonicalize_text(posts[i].text));
      }
      hateful_counts.insert(hateful_texts.size());
    }
    EXPECT_THAT(test_counts, testing::Each(1U));
    EXPECT_LE(*hateful_counts.rbegin() - *hateful_counts.begin(), 1U);
  });
}

}  // namespace
}  // namespace xmutest
