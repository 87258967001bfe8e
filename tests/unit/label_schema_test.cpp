#include "support/reading.h"

namespace xmutest {
namespace {

class LabelSchemaTest : public PostFileTest {
 protected:
  /// The benign labels joined by `+`, or "unknown", for a column with one post for each of `cells`.
  std::string infer_benign_labels(const std::string& column, const std::vector<std::string>& cells,
                                  const std::vector<std::string>& requested_benign_labels = {}) {
    const LabelSchema schema = read_column(column, cells, {}, requested_benign_labels).label_schema;
    if (schema.has_only_harmful_labels()) return "absent";
    return schema.label_set().get_benign_index() ? fmt::to_string(fmt::join(schema.label_set().get_benign_names(), "+"))
                                                 : "unknown";
  }

  std::vector<std::string> read_labels(const std::vector<std::string>& cells, const LabelOptions& options = {},
                                       const std::string& column = "label") {
    std::vector<std::string> labels;
    for (const Post& post : read_column(column, cells, options, {}).posts) labels.push_back(post.label);
    return labels;
  }

 private:
  Corpus read_column(const std::string& column, const std::vector<std::string>& cells, const LabelOptions& options,
                     const std::vector<std::string>& requested_benign_labels) {
    std::string content;
    for (const std::string& cell : cells) content += Json{{"text", "a post"}, {column, cell}}.dump() + "\n";
    return read_corpus(create_file("posts.jsonl", content), {.label_column = column, .label_options = options},
                       requested_benign_labels);
  }
};

TEST_F(LabelSchemaTest, InfersBenignLabelFromItsName) {
  for (const char* name : {"normal", "NOT", "Non-Hate", "not_offensive", "Non_bully", "not_cyberbullying", "none"})
    EXPECT_EQ(infer_benign_labels("label", {"x", name}), name);
  EXPECT_EQ(infer_benign_labels("label", {"normal", "neutral", "hate"}), "unknown");
  EXPECT_EQ(infer_benign_labels("label", {"acceptable", "not acceptable"}), "unknown");
  EXPECT_EQ(infer_benign_labels("label", {"hate", "offensive"}), "absent");
}

TEST_F(LabelSchemaTest, NeverInfersBenignLabelFromNumber) {
  EXPECT_EQ(infer_benign_labels("label", {"0", "1"}), "unknown");
  EXPECT_EQ(infer_benign_labels("label", {"0", "hate"}), "unknown");
  EXPECT_EQ(infer_benign_labels("hate_speech", {"0", "1", "2"}), "unknown");
  EXPECT_EQ(infer_benign_labels("label", {"0", "1"}, {"1.0"}), "1");
  EXPECT_EQ(infer_benign_labels("label", {"a", "b", "c"}, {"c", "a"}), "c+a");
}

TEST_F(LabelSchemaTest, InfersBenignLabelFromColumnName) {
  for (const char* column : {"toxic", "is_hate", "isHate", "severe_toxic", "offensive_label", "hate or not"})
    EXPECT_EQ(infer_benign_labels(column, {"0", "1"}), "0") << column;
  for (const char* column : {"is_safe", "not_toxic", "non-hate"}) {
    EXPECT_EQ(infer_benign_labels(column, {"0", "1"}), "1") << column;
    EXPECT_EQ(infer_benign_labels(column, {"false", "true"}), "true") << column;
  }
  EXPECT_EQ(infer_benign_labels("label", {"no", "yes"}), "no");
  EXPECT_EQ(infer_benign_labels("approved", {"no", "yes"}), "unknown");
  EXPECT_EQ(infer_benign_labels("toxic", {"1", "1"}), "absent");
}

TEST_F(LabelSchemaTest, RejectsConflictingEvidence) {
  const Corpus corpus = read_corpus(create_file("posts.csv", "text,toxic,rationale\nyou clown,0,clown\nnice day,1,\n"),
                                    {.label_column = "toxic"});
  EXPECT_THAT(catch_user_error([&] { corpus.label_schema.check_benign_labels_resolved(); }),
              AllOf(HasSubstr("'0' is benign by the name of the column 'toxic'"),
                    HasSubstr("'1' is benign by the rationales"), HasSubstr("--benign"), HasSubstr("'you clown'")));
}

TEST_F(LabelSchemaTest, OmitsMissingLabels) {
  EXPECT_THAT(read_labels({"hate", "", "NaN", "n/a", "#DIV/0!", "#N/A", "[]", "null", "None"}),
              ElementsAre("hate", "None"));
  EXPECT_THAT(read_labels({"0", "1", "None"}), ElementsAre("0", "1"));
  EXPECT_EQ(infer_benign_labels("label", {"A", "NA"}, {"NA"}), "NA");
}

TEST_F(LabelSchemaTest, OmitsMinusOneOnlyInBinaryColumnWithBothValues) {
  EXPECT_THAT(read_labels({"-1", "0", "1", "-1.0"}, {}, "toxic"), ElementsAre("0", "1"));
  EXPECT_THAT(read_labels({"-1", "1"}, {}, "toxic"), ElementsAre("-1", "1"));
  EXPECT_THAT(read_labels({"-1", "0", "1"}), ElementsAre("-1", "0", "1"));
}

TEST_F(LabelSchemaTest, AppliesThresholdToScores) {
  EXPECT_THAT(read_labels({"0.5", "0,49", "83%", "0", "1", "NaN"}, {.threshold = 0.5}),
              ElementsAre("harmful", "benign", "harmful", "benign", "harmful"));
  EXPECT_THAT(catch_user_error([&] { read_labels({"0", "0,5"}); }),
              AllOf(HasSubstr("line 2"), HasSubstr("--label-threshold")));
  EXPECT_THAT(catch_user_error([&] { read_labels({"high"}, {.threshold = 0.5}); }), HasSubstr("not a number"));
}

TEST_F(LabelSchemaTest, ParsesListsOfLabels) {
  EXPECT_THAT(read_labels({"['b', 'a']", R"(["a","b"])", "['a']"}), ElementsAre("a,b", "a,b", "a"));
  EXPECT_THAT(read_labels({"['b', 'a']", "b|c", "c; a", "non-a"}, {.positive_label = "a"}),
              ElementsAre("a", "not a", "a", "not a"));
  EXPECT_THAT(read_labels({"b + a", "c"}, {.separator = "+", .label_priority = "a,b"}), ElementsAre("a", "c"));
  EXPECT_THAT(catch_user_error([&] { read_labels({"[0, 1, 0]"}); }), HasSubstr("votes or a one-hot vector"));
  EXPECT_THAT(catch_user_error([&] { read_labels({R"([{"start": 1}])"}); }), HasSubstr("--label-column"));
}

TEST(HarmDecisionTest, UsesSummedProbability) {
  LabelSet label_set({"normal", "hate", "offensive"});
  label_set.resolve_benign_labels();
  EXPECT_TRUE(label_set.is_harmful(std::array{0.35, 0.33, 0.32}));
  EXPECT_FALSE(label_set.is_harmful(std::array{0.5, 0.1, 0.4}));
  label_set.set_benign_labels(std::array<std::string, 2>{"normal", "offensive"});
  EXPECT_DOUBLE_EQ(label_set.get_harm_probability(std::array{0.35, 0.33, 0.32}), 0.33);
}

TEST(DuplicateKeyTest, IgnoresLinksMentionsPunctuationAndCase) {
  const std::string key = get_duplicate_key("you are a clown");
  for (const char* text : {"@a_1: You are a clown!!", "you are a clown https://t.co/x",
                           "you are a clown…pic.twitter.com/y", ".@b you are, a #clown।"}) {
    EXPECT_EQ(get_duplicate_key(text), key) << text;
  }
  EXPECT_NE(get_duplicate_key("you are a clown 🤡"), key);
  EXPECT_NE(get_duplicate_key("b@d"), get_duplicate_key("b@t"));
  EXPECT_NE(get_duplicate_key("@a"), get_duplicate_key("@b"));
}

}  // namespace
}  // namespace xmutest
