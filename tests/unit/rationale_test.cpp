#include "data/cells.h"
#include "support/property.h"
#include "support/reading.h"
#include "xmutest/io/csv.h"
#include "xmutest/metrics/agreement.h"
#include "xmutest/text/phrases.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

std::string match_phrase(std::string_view post, std::string_view phrase) {
  Mask mask(count_words(post));
  return PhraseMatcher(post).mask_matches(phrase, mask) ? fmt::to_string(fmt::join(mask, "")) : "not found";
}

TEST(PhraseMatcherTest, MatchesWholeWordsIgnoringCaseNormalizationAndQuotes) {
  EXPECT_EQ(match_phrase("you Cafe\u0301 CLOWN!", "“caf\u00e9 clown”"), "011");
  EXPECT_EQ(match_phrase("first class ass", "ass"), "001");
  EXPECT_EQ(match_phrase("first class", "ass"), "not found");
  EXPECT_EQ(match_phrase("é doente.pilantra!", "pilantra"), "01");
  EXPECT_EQ(match_phrase("dog eat - dog world", "eat dog"), "01110");
  EXPECT_EQ(match_phrase("dog eat dog", "dog"), "101");
  EXPECT_EQ(match_phrase("कुत्तों को भौंकने दो", "कुत्तों"), "1000");
  EXPECT_EQ(match_phrase("कुत्तों को भौंकने दो", "कुत्त"), "not found");
  EXPECT_EQ(match_phrase("ఫోన్\u200cలో చెప్పు", "ఫోన్లో"), "10");
  EXPECT_EQ(match_phrase("well😡 *** 你是小丑", "😡"), "100");
  EXPECT_EQ(match_phrase("well😡 *** 你是小丑", "***"), "010");
  EXPECT_EQ(match_phrase("well😡 *** 你是小丑", "小丑"), "001");
  EXPECT_EQ(match_phrase("a b", " "), "not found");
}

class RationaleParserTest : public PostFileTest {
 protected:
  static std::string make_table(const std::string& post, const std::string& cell,
                                const std::string& column = "rationale") {
    return "text," + column + "\n" + format_csv_line({{post, cell}});
  }
  std::string read_mask(const std::string& content, const ReadOptions& options = {}) {
    const std::string post = read_posts(content, options).at(0);
    return post.substr(post.rfind('|') + 1);
  }
};

TEST_F(RationaleParserTest, ParsesEveryFormatToSameMask) {
  for (const char* cell :
       {"[0, 1, 0, 1]", "0 1 0 1", "[[0, 1, 0, 0], [0, 0, 0, 1]]", "[2, 3, 4, 10, 11]", "[[2, 5], [10, 15]]",
        "[(3, 4, 'rude'), (10, 11, 'rude')]", R"([{"end": 5, "start": 2}, {"start": 10, "end": 15}])", "2-5; 10-15",
        "सूअर; Clown", R"(['सूअर', "clown"])", R"(["\u0938\u0942\u0905\u0930" 'clown'])", "clown; invented;सूअर;"}) {
    EXPECT_EQ(read_mask(make_table("😡 सूअर an clown!", cell)), "0101") << cell;
  }
}

TEST_F(RationaleParserTest, RejectsAmbiguousNumbers) {
  EXPECT_THAT(get_read_error(make_table("you are a clown", "[1, 3]")), HasSubstr("--rationale-format"));
  EXPECT_THAT(get_read_error(make_table("you are a clown", "[4, 15]", "spans")), HasSubstr("--rationale-format"));
  EXPECT_EQ(read_mask(make_table("you are a clown", "[4, 15]"), {.rationale_format = RationaleFormat::spans}), "0111");
  EXPECT_EQ(read_mask(make_table("you are a clown", "[0, 1]", "spans")), "1000");
  EXPECT_EQ(read_mask(make_table("you are a 171", "171")), "0001");
  EXPECT_THAT(get_read_error(make_table("you clown", "[[4, 10]]")), HasSubstr("not within the post"));
  EXPECT_THAT(get_read_error(make_table("you clown", "[0, 1")), HasSubstr("line 2"));
}

TEST_F(RationaleParserTest, CombinesAnnotatorsByUnionMajorityOrMean) {
  const char* content =
      "text,rationale 1,rationale 2,rationale 3,Rationale 4,rationale 5\na b c d,a; b; c,a b,a,a,n/a\n";
  EXPECT_EQ(read_mask(content), "1110");
  EXPECT_EQ(read_mask(content, {.combine_mode = ReadOptions::CombineMode::majority}), "1000");
  EXPECT_EQ(read_mask(content, {.combine_mode = ReadOptions::CombineMode::mean}), "1100");
  EXPECT_THAT(read_corpus(get_path(file_name), {.combine_mode = ReadOptions::CombineMode::mean}).posts[0].soft_labels,
              ElementsAre(1, 0.5, 0.25, 0));
  EXPECT_EQ(read_mask(content, {.rationale_columns = {"rationale 2", "rationale 3"}}), "1100");
  EXPECT_THAT(get_read_error("text,rationale_raw,rationale_clean\na,a,a\n"),
              AllOf(HasSubstr("'rationale_raw'"), HasSubstr("--rationale-column")));
}

TEST_F(RationaleParserTest, RoundTripsMaskThroughSpansAndOffsets) {
  for_each_seed(100, [&](Random& random) {
    const std::string post = make_random_text(random) + " end";
    std::string expected;
    std::vector<std::vector<size_t>> spans;
    std::vector<size_t> offsets;
    for (const std::string_view word : split_words(post)) {
      expected += word == "end" || random.next() % 2 == 0 ? '1' : '0';
      if (expected.back() == '0') continue;
      const size_t start_offset = count_code_points(post.substr(0, static_cast<size_t>(word.data() - post.data())));
      spans.push_back({start_offset, start_offset + count_code_points(word)});
      offsets.push_back(spans.back()[1] - 1);
    }
    EXPECT_EQ(read_mask(make_table(post, fmt::to_string(spans))), expected);
    EXPECT_EQ(read_mask(make_table(post, fmt::to_string(offsets)), {.rationale_format = RationaleFormat::offsets}),
              expected);
  });
}

TEST_F(RationaleParserTest, ParsesNumpyLiteralsAndOtherSeparators) {
  for (const char* cell :
       {"array([0, 1, 0, 1])", "[np.int64(0), np.int64(1), np.int64(0), np.int64(1)]", "tensor([0., 1., 0., 1.])",
        "[list([0, 1, 0, 0]) list([0, 0, 0, 1])]", "array(['idiot', 'clown'], dtype='<U5')",
        "[np.str_('idiot') 'clown']", "[array([4, 9]) array([13, 18])]", "idiot | clown", "clown\r\nidiot",
        "[idiot, clown]", "idiot\u060C clown"}) {
    EXPECT_EQ(read_mask(make_table("you idiot an clown", cell)), "0101") << cell;
  }
  EXPECT_EQ(read_mask(make_table("well, you said well", "well, you")), "1100");
  EXPECT_EQ(read_mask(make_table("a 100% clown", "100%")), "010");
  EXPECT_THAT(get_read_error(make_table("you clown", "[array([0, ..., 1])]")), HasSubstr("not in a form"));
}

TEST_F(RationaleParserTest, SpanTextSelectsOffsetUnit) {
  for (const auto& [start, end] : {std::pair(8, 13), {11, 16}, {17, 22}, {8, 12}}) {
    const std::string cell = fmt::format(R"([{{"start": {}, "end": {}, "text": "clown"}}])", start, end);
    EXPECT_EQ(read_mask(make_table("😡😡😡 you clown go", cell)), "0010") << cell;
  }
  EXPECT_EQ(read_mask(make_table("a clown", R"({"start": 0, "end": 1})")), "10");
  EXPECT_THAT(get_read_error(make_table("you clown", R"([{"start": 0, "end": 3, "text": "clown"}])")),
              HasSubstr("are 'you', but the span's text is 'clown'"));
}

TEST_F(RationaleParserTest, InlineMarkupSelectsOneOccurrence) {
  for (const char* cell :
       {"[user] fool, you [old fool]!", "[user] fool, you {old} {fool}", "[user] Fool you **old fool**!",
        "[user] fool, you <b>old fool</b>!", "[user] fool, you [[ old fool! ]]"}) {
    EXPECT_EQ(read_mask(make_table("[user] fool, you old fool!", cell)), "00011") << cell;
  }
  for (const char* cell : {"you [old fool", "you old] fool", "you <b>old</b> <b>fool"}) {
    EXPECT_THAT(get_read_error(make_table("you old fool", cell)), HasSubstr("unmatched bracket")) << cell;
  }
}

TEST_F(RationaleParserTest, UnmarkedCopyIsEmptyOnlyInInlineMarkupColumn) {
  EXPECT_THAT(read_posts("text,rationale\nnice day,nice day\nyou fool,you [fool]\nfine match,fine match\n"),
              ElementsAre("1|nice day||", "2|you fool||01", "3|fine match||"));
  EXPECT_THAT(read_posts("text,rationale\nold fool,old fool\nyou fool,fool\n"),
              ElementsAre("1|old fool||11", "2|you fool||01"));
}

TEST_F(RationaleParserTest, RoundTripsMaskThroughMarkedWords) {
  for_each_seed(200, [&](Random& random) {
    const std::string post = make_random_text(random) + " a ; a; 0 none [1] a";
    Mask expected;
    std::vector<std::string_view> words;
    for (const std::string_view word : split_words(post)) {
      expected.push_back(random.next() % 3 == 0 ? 1 : 0);
      if (expected.back() != 0) words.push_back(word);
    }
    // Release 0.4.0 joined all marked words with spaces.
    for (const std::string& cell : {format_marked_words(post, expected), fmt::to_string(fmt::join(words, " "))}) {
      const std::string content =
          "text,marked_words,rationale\n" + format_csv_line({{post, cell, fmt::format("{}", expected)}});
      EXPECT_EQ(read_mask(content, {.rationale_columns = {"marked_words"}}), fmt::to_string(fmt::join(expected, "")));
    }
  });
}

TEST_F(RationaleParserTest, EditedMarkedWordsOverrideMask) {
  EXPECT_EQ(format_marked_words("you old fool and clown", {0, 1, 1, 0, 1}), "old fool; clown");
  for (const auto& [cell, expected] :
       {std::pair("old fool; clown", "01101"), {"you clown", "10001"}, {"1", "00010"}, {"", ""}}) {
    const std::string content =
        "text,marked_words,rationale\n" + format_csv_line({{"you old fool 1 clown", cell, "[0, 0, 1, 0, 0]"}});
    EXPECT_EQ(read_mask(content, {.rationale_columns = {"marked_words"}}), expected) << cell;
  }
}

// The expected values are from scikit-learn's cohen_kappa_score and statsmodels' fleiss_kappa.
TEST(AgreementTest, KappaMatchesScikitLearnAndStatsmodels) {
  AnnotatorAgreement agreement;
  for (const std::string_view item : {"000", "001", "111", "110", "222", "021", "000", "112", "000", "100"}) {
    agreement.add_item({{item[0] - '0', item[1] - '0', item[2] - '0'}});
  }
  agreement.add_item({{1, AnnotatorAgreement::kMissingRating, AnnotatorAgreement::kMissingRating}});
  EXPECT_NEAR(agreement.compute_fleiss_kappa().value_or(0), 0.4000000000, 1e-9);
  EXPECT_NEAR(agreement.compute_cohen_kappas().at({0, 1}).value_or(0), 0.6721311475, 1e-9);
  EXPECT_NEAR(agreement.compute_cohen_kappas().at({1, 2}).value_or(0), 0.3548387097, 1e-9);

  AnnotatorAgreement unanimous_agreement;
  unanimous_agreement.add_item({{0, 0}});
  EXPECT_FALSE(unanimous_agreement.compute_fleiss_kappa());
}

}  // namespace
}  // namespace xmutest
