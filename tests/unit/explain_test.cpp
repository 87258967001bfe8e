#include "support/property.h"
#include "support/support.h"
#include "xmutest/explain/explainers.h"
#include "xmutest/explain/faithfulness.h"
#include "xmutest/report/result_writer.h"

namespace xmutest {
namespace {

/// P("hate") is 0.9 if the input has the unmasked word "clown", and 0.1 otherwise.
class KeywordClassifier final : public Classifier {
 public:
  KeywordClassifier() { label_set_.resolve_benign_labels(); }
  [[nodiscard]] const LabelSet& label_set() const override { return label_set_; }
  [[nodiscard]] std::string precision() const override { return "fp32"; }
  std::vector<Probabilities> classify(std::span<const WordSequence> sequences) override {
    std::vector<Probabilities> probabilities;
    for (const WordSequence& words : sequences) {
      const bool is_hate =
          std::ranges::any_of(words, [](Word word) { return !word.is_masked && word.text == "clown"; });
      probabilities.push_back(is_hate ? Probabilities{0.9, 0.1} : Probabilities{0.1, 0.9});
    }
    return probabilities;
  }

 private:
  LabelSet label_set_{{"hate", "normal"}};
};

Explanation explain_text(const std::string& text, const std::string& id = "1") {
  KeywordClassifier classifier;
  return explain_posts(classifier, Explainer::from_name("ngram"), {{{.id = id, .text = text}}}).front();
}

TEST(NgramExplainerTest, FollowsEquations5To9AndSelectsLowestDistances) {
  // An n-gram without "clown" has distance 0.8. Eq. 8 is 0.8 times .5 + .3 + .2, .5 + .3 + .1, .5 + .15 + .1, and 0.
  const Explanation record = explain_text("you are a clown");
  EXPECT_EQ(record.label, "hate");
  EXPECT_THAT(record.scores, Pointwise(DoubleNear(1e-8), {0.2, 0.28, 0.4, 1.0}));
  EXPECT_THAT(record.distances, Pointwise(DoubleNear(1e-8), {0.8 / 2.12, 0.72 / 2.12, 0.6 / 2.12, 0.0}));
  EXPECT_THAT(record.rationale, ElementsAre(0, 0, 1, 1));
}

TEST(NgramExplainerTest, SkipsOrderLongerThanPost) {
  EXPECT_THAT(explain_text("you clown").scores, Pointwise(DoubleNear(1e-8), {0.6, 1.0}));
  EXPECT_THAT(explain_text("clown").distances, ElementsAre(1.0));
}

TEST(NgramExplainerTest, ScoresRepeatedWordsByPosition) {
  const Explanation record = explain_text("dog eat dog clown");
  ASSERT_EQ(record.scores.size(), 4U);
  EXPECT_LT(record.scores[0], record.scores[2]);
}

TEST(NgramExplainerTest, BreaksTiesByPositionAndNormalizesZeroDistancesToUniform) {
  const Explanation record = explain_text("dog eat dog world");
  EXPECT_THAT(record.distances, ElementsAre(0.25, 0.25, 0.25, 0.25));
  EXPECT_THAT(record.rationale, ElementsAre(1, 1, 0, 0));
}

TEST(NgramExplainerTest, SelectsWordCountOfEquation4) {
  std::vector<size_t> selected_counts;
  selected_counts.reserve(13);
  for (size_t word_count = 0; word_count <= 12; ++word_count)
    selected_counts.push_back(count_nonzero(select_top_k(std::vector<double>(word_count))));
  EXPECT_THAT(selected_counts, ElementsAre(0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 5));
}

TEST(FaithfulnessTest, MasksRationaleAndItsComplement) {
  KeywordClassifier classifier;
  const WordSequence words = to_word_sequence(split_words("you clown"));
  const auto results = compute_faithfulness(classifier, {{{words, {0, 1}}, {words, {1, 0}}}}, PerturbationMode::mask);
  EXPECT_DOUBLE_EQ(results[0].compute_comprehensiveness(results[0].rationale_outputs), 0.8);
  EXPECT_DOUBLE_EQ(results[0].compute_sufficiency(results[0].rationale_outputs), 0);
  EXPECT_DOUBLE_EQ(results[1].compute_comprehensiveness(results[1].rationale_outputs), 0);
  EXPECT_DOUBLE_EQ(results[1].compute_sufficiency(results[1].rationale_outputs), 0.8);
}

TEST(FaithfulnessTest, AopcRoundsWordCountsUp) {
  KeywordClassifier classifier;
  const PostWithRationale post{
      to_word_sequence(split_words("a clown c d e f g h i j k")), Mask(11), {11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1}};
  const Faithfulness result = compute_faithfulness(classifier, {&post, 1}, PerturbationMode::erase).front();
  std::vector<double> probability_drops;
  probability_drops.reserve(result.aopc_outputs.size());
  for (const auto& perturbed_outputs : result.aopc_outputs)
    probability_drops.push_back(result.compute_comprehensiveness(perturbed_outputs));
  EXPECT_THAT(probability_drops, Pointwise(DoubleNear(1e-12), {0.0, 0.0, 0.8, 0.8, 0.8}));
}

constexpr ResultFields kFields{.has_probabilities = true, .has_word_explanations = true};

class ResultWriterTest : public TempDirectoryTest {
 protected:
  fs::path save_records(const std::string& name, const std::vector<Explanation>& records) {
    ResultWriter writer(get_path(name), resolve_format(ResultFormat::automatic, name), classifier.label_set(), kFields);
    writer.write(std::vector<Post>(records.size()), records);
    writer.finish();
    return get_path(name);
  }
  KeywordClassifier classifier;
};

TEST_F(ResultWriterTest, WritesRecordForBlankPost) {
  EXPECT_EQ(to_json_line(explain_text("  "), kFields),
            R"({"id": "1", "text": "  ", "words": [], "label": null, "probabilities": {}, "method": "ngram", )"
            R"("scores": [], "rationale": [], "distances": [], "precision": "fp32"})"
            "\n");
}

TEST_F(ResultWriterTest, RoundTripsInEveryFormat) {
  for_each_seed(100, [&](Random& random) {
    Explanation record = explain_text(make_random_text(random), "-17");
    const std::string text = record.text.value();
    for (const char* name : {"r.jsonl", "r.csv", "r.xlsx"}) {
      const Explanation loaded_record = read_explanations(save_records(name, {record}), "").records.at(0);
      EXPECT_EQ(to_json_line(loaded_record, kFields), to_json_line(record, kFields));
      EXPECT_EQ(read_corpus(get_path(name), {}).posts.at(0).text, text);
    }
  });
}

TEST_F(ResultWriterTest, ReadsLocalizedProbabilitiesAndRejectsMissingOnes) {
  const std::string header = "ID;Label;Probability Hate;PROBABILITY_NORMAL\n";
  const Explanation record = read_explanations(create_file("r.csv", header + "1;hate;0,75;0,25\n"), "").records.at(0);
  EXPECT_THAT(record.probabilities, ElementsAre(std::pair("Hate", 0.75), std::pair("NORMAL", 0.25)));
  EXPECT_THAT(catch_user_error([&] { read_explanations(create_file("r.csv", header + "1;hate;0,75;\n"), ""); }),
              HasSubstr("line 2"));
}

TEST_F(ResultWriterTest, EscapesCsvFormulas) {
  const std::string csv = read_file(save_records("r.csv", {explain_text("=SUM(A1)", "@id")}));
  EXPECT_THAT(csv, HasSubstr("\n'@id,'=SUM(A1),normal,0.1,0.9,'=SUM(A1),ngram,"));
  // Files that xmutest did not write are not unescaped.
  EXPECT_EQ(read_corpus(create_file("posts.csv", "text\n'=1\n"), {}).posts.at(0).text, "'=1");
}

TEST_F(ResultWriterTest, TerminalOutputEscapesTextAndDistinguishesHarmfulFromBenign) {
  EXPECT_EQ(format_highlighted_post(explain_text("\x1b[2J clown"), classifier.label_set(), false),
            "1  hate 0.90\n  <U+001B>[2J [[clown]]\n");
  EXPECT_EQ(format_highlighted_post(explain_text("<script> {{ x }}"), classifier.label_set(), false),
            "1  normal 0.90\n  _<script>_ _{{_ x }}\n");
  EXPECT_THAT(format_highlighted_post(explain_text("a clown"), classifier.label_set(), true),
              HasSubstr("mclown\x1b[0m"));
}

TEST_F(ResultWriterTest, KeepsOldFileIfNotFinished) {
  create_file("r.jsonl", "old");
  ResultWriter(get_path("r.jsonl"), ResultFormat::jsonl, classifier.label_set(), kFields)
      .write({{Post()}}, {{explain_text("a")}});
  EXPECT_EQ(read_file(get_path("r.jsonl")), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(get_path("")), {}), 1);
}

}  // namespace
}  // namespace xmutest
