#include "rewrite/masked_text.h"
#include "support/property.h"
#include "support/support.h"
#include "xmutest/rewrite/rewriter.h"

namespace xmutest {
namespace {

using RewriteOutcome = RewriteResult::Outcome;

bool contains_substring(const WordSequence& words, std::string_view substring) {
  return std::ranges::any_of(words, [&](Word word) { return word.text.contains(substring); });
}

/// "clown", "fool" and "toad" are hateful, "silly" has P("hate") = 0.4, and each "very" adds 0.02.
class InsultClassifier final : public Classifier {
 public:
  InsultClassifier() { label_set_.resolve_benign_labels(); }
  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return "fp32"; }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override {
    std::vector<Probabilities> outputs;
    for (const WordSequence& words : sequences) {
      const bool has_insult =
          contains_substring(words, "clown") || contains_substring(words, "fool") || contains_substring(words, "toad");
      const auto intensifier_count = static_cast<double>(std::ranges::count(words, "very", &Word::text));
      const double harm_probability = (contains_substring(words, "silly") ? 0.4 : 0.05) + 0.02 * intensifier_count;
      outputs.push_back(has_insult ? Probabilities{0.9, 0.1} : Probabilities{harm_probability, 1 - harm_probability});
    }
    return outputs;
  }

 private:
  LabelSet label_set_{{"hate", "normal"}};
};

/// The most probable and most similar candidates are harmful. "dear" is a candidate only before another mask, and
/// "friend" only after "dear".
class FakeMaskedLanguageModel final : public MaskedLanguageModel {
 public:
  std::vector<std::vector<TokenCandidate>> fill_mask(std::span<const MaskedInput> queries, size_t /*count*/) override {
    std::vector<std::vector<TokenCandidate>> outputs;
    for (const MaskedInput& query : queries) {
      EXPECT_TRUE(query.words.at(query.word_index).is_masked);
      auto& candidates =
          outputs.emplace_back(std::vector<TokenCandidate>{{"clown", -0.5}, {"toad", -1}, {"silly", -1.5}});
      if (query.script == detect_dominant_script("कुत्ता")) candidates = {{"दोस्त", -1}};
      if (query.word_index == 0) candidates.push_back({"very", -4});
      if (query.word_index + 1 < query.words.size() && query.words[query.word_index + 1].is_masked)
        candidates.push_back({"dear", -2});
      candidates.push_back(
          {query.word_index > 0 && query.words[query.word_index - 1].text == "dear" ? "friend" : "man", -2.5});
    }
    return outputs;
  }
  std::vector<std::vector<double>> compute_bert_score(std::span<const BertScoreInput> comparisons) override {
    std::vector<std::vector<double>> outputs;
    for (const BertScoreInput& comparison : comparisons) {
      outputs.emplace_back();
      for (const WordSequence& words : comparison.candidates) {
        double score = 0.01 * static_cast<double>(words.size()) -
                       (contains_substring(words, "that") && contains_substring(words, "man") ? 0.05 : 0);
        for (const char* preferred_word : {"toad", "toad", "silly", "friend", "very", "very", "दोस्त"})
          score += contains_substring(words, preferred_word) ? 0.2 : 0;
        outputs.back().push_back(score);
      }
    }
    return outputs;
  }
};

RewriteResult rewrite_text(const std::string& text, const WordScores& scores, Rewriter rewriter = {}) {
  InsultClassifier classifier;
  FakeMaskedLanguageModel masked_lm;
  Explanation record{.text = text, .scores = scores};
  for (const double score : scores) record.rationale.push_back(std::abs(score) > 0.5 ? 1 : 0);
  return rewriter.rewrite_posts({{record}}, classifier, masked_lm).at(0);
}

std::string get_rewrite_text(const RewriteResult& result) {
  return result.rewrite ? result.rewrite->text : "none";
}

TEST(RewriteSearchTest, SelectsMostSimilarRewriteBelowThreshold) {
  const RewriteResult result = rewrite_text("you are a  clown!", {0, 0, 0.6, 1});
  EXPECT_EQ(result.outcome, RewriteOutcome::rewritten);
  EXPECT_EQ(get_rewrite_text(result), "you are a  man!");
  ASSERT_EQ(result.alternatives.size(), 1U);
  EXPECT_EQ(result.alternatives[0].text, "you are a ");
  EXPECT_EQ(get_rewrite_text(rewrite_text("you are a clown", {0, 0, 0, 1}, {.harm_threshold = 0.5})),
            "you are a silly");
}

TEST(RewriteSearchTest, PrefersReplacementToSlightlyMoreSimilarDeletion) {
  const RewriteResult result = rewrite_text("that is a clown", {0, 0, 0, 1});
  EXPECT_EQ(get_rewrite_text(result), "that is a man");
  EXPECT_GT(result.alternatives.at(0).similarity, result.rewrite.value_or(Rewrite()).similarity);
}

TEST(RewriteSearchTest, FillsAdjacentMasksJointlyAndExpandsBeyondRationale) {
  EXPECT_EQ(get_rewrite_text(rewrite_text("hello you fool clown", {0, 0, 0.3, 1})), "hello you dear friend");
}

TEST(RewriteSearchTest, ExpandsOnlyIfHarmReductionExceedsEditPenalty) {
  EXPECT_EQ(rewrite_text("so now you silly clown", {0, 0, 0, 0.3, 1}).rewrite.value_or(Rewrite()).replacements.size(),
            2U);
  EXPECT_EQ(get_rewrite_text(rewrite_text("very very very very very clown", {0.1, 0.1, 0.1, 0.1, 0.3, 1})),
            "very very very very very man");
}

TEST(RewriteSearchTest, KeepsPredictedWordAndAvoidsRepetition) {
  const std::string text = "go (Man), clown go fool";
  const MaskedText masked_text(text, {0, 1, 1, 0, 1});
  EXPECT_EQ(masked_text.count_unchanged_words({"(Man),", "friend", ""}), 1U);
  EXPECT_TRUE(masked_text.is_repetition({"(Dear),", ""}, "dear"));
  EXPECT_TRUE(masked_text.is_repetition({""}, "Go"));
  EXPECT_FALSE(masked_text.is_repetition({"(Dear),", ""}, "man"));

  const RewriteResult result = rewrite_text("very clown here", {0.9, 1, 0});
  EXPECT_EQ(get_rewrite_text(result), "very man here");
  EXPECT_EQ(result.rewrite.value_or(Rewrite()).replacements.size(), 1U);
  EXPECT_EQ(get_rewrite_text(rewrite_text("a man clown", {0, 0, 1})), "a man") << "and not 'a man man'";
}

TEST(RewriteSearchTest, PreservesScriptAndDeletesHashtags) {
  EXPECT_EQ(get_rewrite_text(rewrite_text("you कुत्ताclownकुत्ता", {0, 1})), "you दोस्त");
  EXPECT_EQ(get_rewrite_text(rewrite_text("go away #clown now", {0, 0, 1, 0})), "go away now");
}

TEST(RewriteSearchTest, ReturnsNoRewriteIfStillHarmful) {
  for (const RewriteResult& result : {rewrite_text("clown fool toad", {1, 1, 1}), rewrite_text("clown", {1})}) {
    EXPECT_EQ(result.outcome, RewriteOutcome::still_harmful);
    EXPECT_EQ(get_rewrite_text(result), "none");
    EXPECT_THAT(result.alternatives, IsEmpty());
  }
  EXPECT_EQ(rewrite_text("silly clown", {0, 1}).outcome, RewriteOutcome::rewritten)
      << "benign, though over the threshold";
}

TEST(HcdirTest, SelectsMostSimilarCandidateAndReportsStillHarmful) {
  const RewriteResult result = rewrite_text("Fool, you clown here", {1, -1, 1, 0}, {.recipe = Rewriter::Recipe::hcdir});
  EXPECT_EQ(get_rewrite_text(result), "Toad, you toad here");
  EXPECT_EQ(result.outcome, RewriteOutcome::still_harmful);
  EXPECT_EQ(get_rewrite_text(rewrite_text("Fool, you clown", {1, 0, 1}, {.recipe = Rewriter::Recipe::deletion})),
            "you");
}

TEST(MaskedTextTest, PreservesPunctuationAndCase) {
  const std::string text = "(CLOWN) “Fool…” f**k❤️ 😡";
  const MaskedText masked_text(text, {1, 1, 1, 1});
  EXPECT_EQ(masked_text.restore_case_and_punctuation(0, "man"), "(MAN)");
  EXPECT_EQ(masked_text.restore_case_and_punctuation(1, "émile"), "“Émile…”");
  EXPECT_EQ(masked_text.restore_case_and_punctuation(2, "oh"), "oh❤️");
  EXPECT_FALSE(masked_text.can_fill(3));
  for (const char* token : {"##ing", "a1", "[CLS]", "ों", "aб", ""}) EXPECT_FALSE(detect_single_script(token)) << token;
  EXPECT_EQ(detect_single_script("कुत्तों"), detect_dominant_script("को ok दो दो"));
}

TEST(MaskedTextTest, ChangesOnlyMaskedWordsAndOneSpacePerDeletion) {
  for_each_seed(300, [](Random& random) {
    const auto choose_item = [&](const std::vector<std::string>& values) {
      return values[random.next() % values.size()];
    };
    std::string text = choose_item({"", " ", "\n"});
    Mask mask(1 + random.next() % 6);
    Replacements replacements;
    std::string expected = text;
    for (uint8_t& is_masked : mask) {
      is_masked = random.next() % 2;
      const std::string word = choose_item({"a", "e\u0301", "ज़रा", "😡!"});
      const std::string space = choose_item({" ", "  ", "\r\n", "\u00A0", "\t "});
      if (is_masked != 0) replacements.push_back(choose_item({"", "new"}));
      text.append(word).append(space);
      expected.append(is_masked != 0 ? replacements.back() : word).append(space);
    }
    std::string actual = MaskedText(text, mask).make_rewrite(replacements).text;
    EXPECT_EQ(split_words(actual), split_words(expected));
    EXPECT_LE(expected.size() - actual.size(), static_cast<size_t>(std::ranges::count(replacements, "")));
    std::erase(actual, ' ');
    std::erase(expected, ' ');
    EXPECT_EQ(actual, expected);
  });
}

}  // namespace
}  // namespace xmutest
