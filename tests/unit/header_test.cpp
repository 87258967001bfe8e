#include "support/property.h"
#include "support/reading.h"

namespace xmutest {
namespace {

using HeaderTest = PostFileTest;
using QuotingTest = PostFileTest;

std::string choose_item(Random& random, const std::vector<std::string>& items) {
  return items[random.next() % items.size()];
}

/// Quotes `cell` where Python's `csv.writer` does.
std::string quote_cell(const std::string& cell, char separator) {
  if (cell.find_first_of(std::string("\"\r\n") + separator) == std::string::npos) return cell;
  std::string quoted_cell = "\"";
  for (const char c : cell) quoted_cell.append(c == '"' ? 2 : 1, c);
  return quoted_cell + '"';
}

TEST_F(HeaderTest, FindsHeaderBelowTitleAndAboveHeaderLikeRows) {
  const std::vector<std::string> cell_values{"text", "comment", "class", "label", "id", "post", "you clown", "none"};
  for_each_seed(200, [&](Random& random) {
    const std::string separator = choose_item(random, {",", ";", "\t"});
    std::string content =
        choose_item(random, {"", "", "Survey, wave 2, final\n", "Export" + separator + separator + "\n\n",
                             "Source" + separator + "forum\n", "Category: all\n\n"});
    content += fmt::format("{1}{0}target{0}type\n", separator, choose_item(random, {"text", "tweet", "Comment"}));
    std::vector<std::string> expected;
    for (uint64_t row = 1, row_count = 1 + random.next() % 40; row <= row_count; ++row) {
      const std::string post = choose_item(random, cell_values);
      content += fmt::format("{1}{0}{2}{0}{3}\n", separator, post, choose_item(random, cell_values),
                             choose_item(random, cell_values));
      expected.push_back(fmt::format("{}|{}||", row, post));
    }
    EXPECT_EQ(read_posts(content), expected) << content;
  });
}

TEST_F(HeaderTest, SkipsTitleThatIsColumnName) {
  EXPECT_THAT(read_posts("Comments,,\nMarch\n\nid,comment,type\n7,hi,reply\n"), ElementsAre("7|hi||"));
  EXPECT_THAT(read_posts("Category,all\ntweet,target,type\nhi,none,reply\n"), ElementsAre("1|hi||"));
  EXPECT_THAT(read_posts("Details,Values\ntweet,toxic\na,1\nb,0\n"), ElementsAre("1|a||", "2|b||"));
  EXPECT_THAT(read_posts("Source,forum\ntext,label\nhi,hate\n"), ElementsAre("1|hi|hate|"));
  EXPECT_THAT(read_posts("text\nhi\nclass, comment\nfine\n"), ElementsAre("1|hi||", "2|class, comment||", "3|fine||"));
}

TEST_F(HeaderTest, DataRowDoesNotReplaceAnUnknownHeader) {
  const std::string content = "body,target,type\nyou clown,none,reply\nposh fools,class,comment\n";
  EXPECT_THAT(get_read_error(content), AllOf(HasSubstr("'body', 'target', 'type'"), HasSubstr("--text-column")));
  for (const char* column : {"body", "1"}) {
    EXPECT_THAT(read_posts(content, {.text_column = column}), ElementsAre("1|you clown||", "2|posh fools||"));
  }
  EXPECT_THAT(get_read_error("you clown\ncomment\nnice day\n"), HasSubstr("--no-header"));
}

TEST_F(HeaderTest, DoesNotParseFirstPostAsHeader) {
  EXPECT_THAT(get_read_error("you clown,hate\nyou fool,hate\n", {.text_column = "1"}),
              AllOf(HasSubstr("line 1"), HasSubstr("'hate'"), HasSubstr("--no-header")));
  EXPECT_THAT(get_read_error("7,you clown\n8,nice day\n", {.text_column = "2"}), HasSubstr("--no-header"));
  EXPECT_THAT(read_posts("0,1\nx,hi\n", {.text_column = "1"}), ElementsAre("1|hi||"));
}

TEST_F(HeaderTest, SkipsRepeatedHeaderOfConcatenatedFiles) {
  EXPECT_THAT(read_posts("\uFEFFid, text\n1, a\n\uFEFFid, text\n2, b\n"), ElementsAre("1|a||", "2|b||"));
}

TEST_F(HeaderTest, PlainTextHeaderRequiresTextColumnOrTwoKnownColumns) {
  file_name = "posts.txt";
  for (const std::string post :
       {"comment", "Like, comment, subscribe", "post, comment", "call, text, whatever", "id"}) {
    EXPECT_THAT(read_posts(post + "\nnice day\n"), ElementsAre("1|" + post + "||", "2|nice day||"));
  }
  EXPECT_THAT(read_posts("hi\nclass, comment\nfine\n"), ElementsAre("1|hi||", "2|class, comment||", "3|fine||"));
  for (const char* content : {"text\nhi\n", "tweet,id\nhi,1\n", "text, language\nhi, en\n"}) {
    EXPECT_THAT(read_posts(content), ElementsAre("1|hi||")) << content;
  }
  EXPECT_THAT(read_posts("body\nhi\n", {.text_column = "body"}), ElementsAre("1|hi||"));
  EXPECT_THAT(get_read_error("tweet,language\nhi,en\n"),
              AllOf(HasSubstr("--text-column"), HasSubstr("--input-format lines")));
}

TEST_F(HeaderTest, InputFormatOverridesContentAndExtension) {
  file_name = "posts.txt";
  EXPECT_THAT(read_posts("text\n\n\"a\"\n", {.input_format = InputFormat::lines}),
              ElementsAre("1|text||", "3|\"a\"||"));
  EXPECT_THAT(read_posts("tweet\nhi\n", {.input_format = InputFormat::csv}), ElementsAre("1|hi||"));
  EXPECT_THAT(read_posts("a,b,c\tx\n", {.input_format = InputFormat::tsv, .no_header = true, .text_column = "1"}),
              ElementsAre("1|a,b,c||"));
  EXPECT_THAT(read_posts("a\tb,x\n", {.input_format = InputFormat::csv, .no_header = true, .text_column = "1"}),
              ElementsAre("1|a\tb||"));
  EXPECT_THAT(read_posts("\"a\"\n\"b\"\n", {.input_format = InputFormat::jsonl}), ElementsAre("1|a||", "2|b||"));
  EXPECT_THAT(get_read_error("[{deleted}] hi\n"), HasSubstr("--input-format lines"));
}

TEST_F(HeaderTest, RejectsShortRowUnlessAllRowsHaveEqualLength) {
  EXPECT_THAT(get_read_error("id,text,note\n1,nice day\n2,hello, you donkey\n"),
              HasSubstr("line 2: the row has 2 cells"));
  EXPECT_THAT(get_read_error("text\tnote\nfine\tx\nhello\nyou donkey\tx\n"), HasSubstr("line 3: the row has 1 cells"));
  EXPECT_THAT(read_posts("id,text,note\n1,a\n2,b\n"), ElementsAre("1|a||", "2|b||"));
}

TEST_F(QuotingTest, UnquotedTsvKeepsEveryPost) {
  for_each_seed(300, [&](Random& random) {
    const bool is_text_first = random.next() % 2 == 0;
    const std::string line_end = choose_item(random, {"\n", "\r\n", "\r"});
    std::string content = (is_text_first ? "text\tid" : "id\ttext") + line_end;
    std::vector<std::string> expected;
    const uint64_t row_count = 1 + random.next() % 8;
    const uint64_t evidence_row = random.next() % row_count;  // Without one such row, both readings are valid.
    for (uint64_t row = 0; row < row_count; ++row) {
      const std::string post =
          row == evidence_row ? choose_item(random, {"\"you clown", "\"Clown\" he said"})
                              : choose_item(random, {"\"hi", "bye\"", "\"both\"", "a \"b\" c", "plain, too", " \"x"});
      content += (is_text_first ? fmt::format("{}\t{}", post, row) : fmt::format("{}\t{}", row, post)) + line_end;
      expected.push_back(fmt::format("{}|{}||", row, post));
    }
    EXPECT_EQ(read_posts(content), expected) << content;
  });
}

TEST_F(QuotingTest, QuotedTablesKeepEveryPost) {
  for_each_seed(300, [&](Random& random) {
    const char separator = choose_item(random, {",", ";", "\t"}).front();
    std::string content = fmt::format("id{0}text{0}note\n", separator);
    std::vector<std::string> expected;
    for (int row = 0; row < 4; ++row) {
      const std::string post = make_random_text(random);
      content += fmt::format("{1}{0}{2}{0}x\n", separator, row, quote_cell(post, separator));
      expected.push_back(fmt::format("{}|{}||", row, post));
    }
    EXPECT_EQ(read_posts(content), expected) << content;
  });
}

TEST_F(QuotingTest, DetectsUnquotedTsvLateInFile) {
  std::string content = "id\ttext\n0\t\"first\"\n";
  for (int row = 0; row < 600; ++row) content += "x\t" + std::string(10'000, 'a') + '\n';
  const auto posts = read_posts(content + "1\t\"you clown\n2\tnice day\n3\the said\"\n");
  ASSERT_EQ(posts.size(), 604U);
  EXPECT_THAT(std::span(posts).last(3), ElementsAre("1|\"you clown||", "2|nice day||", "3|he said\"||"));
}

TEST_F(QuotingTest, UnquotedTsvNeedsNoHeaderOrSecondColumn) {
  file_name = "posts.tsv";
  EXPECT_THAT(read_posts("\"a\tx\nb\"\ty\n", {.no_header = true, .text_column = "1"}),
              ElementsAre("1|\"a||", "2|b\"||"));
  EXPECT_THAT(read_posts("text\n\"Clown\" he said\nfine\n"), ElementsAre("1|\"Clown\" he said||", "2|fine||"));
}

TEST_F(QuotingTest, UnquotedTsvMayOmitTrailingCells) {
  EXPECT_THAT(read_posts("text\tid\tnote\n\"a\t1\nb\"\t2\n"), ElementsAre("1|\"a||", "2|b\"||"));
}

TEST_F(QuotingTest, RejectsMalformedQuoteInQuotedTsv) {
  EXPECT_THAT(get_read_error("id\ttext\n1\t\"a \"\"b\"\"\"\n2\t\"cut off"),
              AllOf(HasSubstr("line 3"), HasSubstr("never closed")));
  EXPECT_THAT(get_read_error("\"id\"\t\"text\"\n1\t\"a \"b\"\"\n"), HasSubstr("line 2"));
}

}  // namespace
}  // namespace xmutest
