#include "support/support.h"
#include "xmutest/models/encoder_masked_lm.h"

namespace xmutest {
namespace {

using MaskedLanguageModelTest = TempDirectoryTest;

WordSequence replace_blanks(std::string_view text, Word replacement) {
  WordSequence words = to_word_sequence(split_words(text));
  std::ranges::replace(words, "_", replacement, &Word::text);
  return words;
}

TEST_F(MaskedLanguageModelTest, MatchesTransformersAndBertScore) {
  for (const std::string name : {"bert", "xlmr", "distilbert"}) {
    const auto masked_lm = load_encoder_masked_lm(make_masked_lm(name), {.precision = Precision::fp32});
    const Json cases = read_json_object(get_fixture_path("fillers/" + name + ".json"))["cases"];
    ASSERT_EQ(cases.size(), 3U);
    for (const Json& test_case : cases) {
      const std::string text = test_case["text"];
      const std::string masked_text = test_case["gapped"];
      MaskedLanguageModel::MaskedInput masked_input{.words = replace_blanks(masked_text, {.is_masked = true}),
                                                    .script = detect_dominant_script("a")};
      for (size_t word_index = 0; word_index < masked_input.words.size(); ++word_index)
        masked_input.word_index = masked_input.words[word_index].is_masked ? word_index : masked_input.word_index;
      const auto candidates = masked_lm->fill_mask({{masked_input}}, 8).at(0);
      ASSERT_EQ(candidates.size(), 8U);
      for (size_t i = 0; i < candidates.size(); ++i) {
        EXPECT_EQ(candidates[i].word, test_case["last_gap"][i][0].get<std::string>()) << name << text;
        EXPECT_NEAR(candidates[i].log_probability, test_case["last_gap"][i][1], 1e-4) << name << text;
      }
      const MaskedLanguageModel::BertScoreInput comparison{
          .original = replace_blanks(text, {}),
          .candidates = {replace_blanks(masked_text, {"friend"}), replace_blanks(text, {}), {}}};
      EXPECT_THAT(masked_lm->compute_bert_score({{comparison}}).at(0),
                  Pointwise(DoubleNear(1e-5), std::vector<double>{test_case["similarity"], 1, 0}));
    }
  }
}

TEST_F(MaskedLanguageModelTest, ReadsLastWindowOfLongPost) {
  const auto masked_lm = load_encoder_masked_lm(make_masked_lm("bert"), {.precision = Precision::fp32});
  const WordSequence post(200, {"you"});
  WordSequence modified_post = post;
  modified_post.back() = {"clown"};
  EXPECT_LT(masked_lm->compute_bert_score({{{.original = post, .candidates = {modified_post}}}})[0][0], 1 - 1e-6);

  modified_post.back() = {.is_masked = true};
  const WordSequence last_window(modified_post.end() - 64, modified_post.end());
  const auto candidates = masked_lm->fill_mask(
      {{{.words = modified_post, .word_index = 199}, {.words = last_window, .word_index = 63}}}, 1);
  EXPECT_EQ(candidates[0][0].log_probability, candidates[1][0].log_probability);
}

}  // namespace
}  // namespace xmutest
