#include <fmt/ranges.h>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/text/text_stream.h"
#include "xmutest/text/unicode.h"
#include "xmutest/text/words.h"

namespace xmutest {
namespace {

TEST(WordSplittingTest, CountAndWhitespaceNormalizationMatchSplit) {
  for_each_seed(3000, [](Random& random) {
    constexpr std::array kFragments{"a", "तुम", " ", " b", "\t", "\x1F", "\u0085", "\u1680", "\u2003", "\u3000", "’"};
    std::string text;
    for (uint64_t remaining_count = random.next() % 6; remaining_count > 0; --remaining_count)
      text += kFragments[random.next() % kFragments.size()];
    EXPECT_EQ(count_words(text), split_words(text).size()) << text;
    EXPECT_EQ(normalize_whitespace(text), fmt::to_string(fmt::join(split_words(text), " "))) << text;
  });
}

TEST(WordSplittingTest, DoesNotSplitAtVowelSignsJoinersOrPunctuation) {
  EXPECT_THAT(split_words("कुत्तों को भौंकने दो"), ElementsAre("कुत्तों", "को", "भौंकने", "दो"));
  EXPECT_THAT(split_words("ఫోన్\u200cలో చెప్పు"), ElementsAre("ఫోన్\u200cలో", "చెప్పు"));
  EXPECT_THAT(split_words("you \u200b clown"), ElementsAre("you", "\u200b", "clown"));
  EXPECT_THAT(split_words(" well… ½ 😡\r\nclown! "), ElementsAre("well…", "½", "😡", "clown!"));
}

TEST(WordSplittingTest, SplitsAtSameWhitespaceAsPython) {
  std::vector<char32_t> spaces;
  for (char32_t c = 1; c < 0xD800; ++c) {
    std::string text = "a";
    append_code_point(text, c);
    if (split_words(text + "b").size() == 2) spaces.push_back(c);
  }
  // [c for c in range(0xD800) if chr(c).isspace()]
  EXPECT_THAT(spaces, ElementsAre(9, 10, 11, 12, 13, 28, 29, 30, 31, 32, 133, 160, 5760, 8192, 8193, 8194, 8195, 8196,
                                  8197, 8198, 8199, 8200, 8201, 8202, 8232, 8233, 8239, 8287, 12288));
}

TEST(UnicodeTest, EscapesControlCharactersAndKeepsJoiners) {
  EXPECT_EQ(escape_control_characters("\x1b[2J\u009b\a"), "<U+001B>[2J<U+009B><U+0007>");
  EXPECT_EQ(escape_control_characters("ఫోన్\u200cలో 😡"), "ఫోన్\u200cలో 😡");
}

class TextStreamTest : public TempDirectoryTest {
 protected:
  std::string decode_bytes(std::string_view bytes, const std::string& encoding = "") {
    TextStream stream(InputFile(create_file("file", bytes)), encoding);
    std::string text;
    for (auto block = stream.read_block(); !block.empty(); block = stream.read_block()) text += block;
    return text;
  }
};

TEST_F(TextStreamTest, DecodesByBomOrExplicitEncoding) {
  EXPECT_EQ(decode_bytes("\xEF\xBB\xBFहा"), "हा");
  EXPECT_EQ(decode_bytes("\xFF\xFE\x39\x09\x3E\x09"), "हा");
  EXPECT_EQ(decode_bytes("caf\xE9", "windows-1252"), "café");
}

TEST_F(TextStreamTest, ReportsLineOfInvalidBytes) {
  EXPECT_THAT(catch_user_error([&] { decode_bytes("a\nb\ncaf\xE9 x"); }),
              AllOf(HasSubstr("line 3"), HasSubstr("--encoding")));
  EXPECT_THAT(catch_user_error([&] { decode_bytes("cut \xE0\xA4"); }), HasSubstr("not valid"));
}

TEST_F(TextStreamTest, DecodesCharactersAcrossBlockBoundaries) {
  std::string text;
  while (text.size() < 900'000) text += "कुत्ता😡";
  EXPECT_TRUE(decode_bytes(text) == text);
  EXPECT_EQ(decode_bytes(std::string(600'000, '\xE9'), "windows-1252").size(), 1'200'000U);
}

}  // namespace
}  // namespace xmutest
