#include "support/property.h"
#include "support/reading.h"
#include "xmutest/data/labels.h"
#include "xmutest/data/post.h"
#include "xmutest/data/split.h"
#include "xmutest/io/csv.h"

namespace xmutest {
namespace {

using PostReaderTest = PostFileTest;

TEST_F(PostReaderTest, ReadsSamePostsFromEveryDialect) {
  for (const char* content : {
           "id,text,label,rationale\n1,\"hi, clown\",hate,\"[0, 1]\"\n2,fine,ok,[]\n",
           "\xEF\xBB\xBFid,text,label,rationale\r\n1,\"hi, clown\",hate,\"[0, 1]\"\r\n2,fine,ok,",
           "id;text;label;rationale\r1;hi, clown;hate;[0. 1.]\r2;fine;ok;n/a\r",
           "ID\tTweet\t Class \tRationales\n1\thi, clown\t hate \t0 1\n2\tfine\tok\n",
           "Posts, \"March\n\ntext\nid,text,label,rationale,\n\n1,\"hi, clown\",hate,\"[0, "
           "1]\",\n,,,,\n2,fine,ok,[],\n",
           "text,label,rationale\n\"hi, clown\",hate,0 1\ntext,label,rationale\nfine,ok,\n",
           "id, text, label, rationale\n1, \"hi, clown\", hate, \"[0, 1]\"\n2, fine, ok, []\n",
           ",rationale,label,text\n0,\"[0, 1]\",hate,\"hi, clown\"\n1,nan,ok,fine\n",
           R"({"id": 1, "text": "hi, clown", "label": "hate", "rationale": [0, 1]})"
           "\n\n"
           R"({"label": "ok", "text": "fine", "id": "2"})",
       }) {
    EXPECT_THAT(read_posts(content), ElementsAre("1|hi, clown|hate|01", "2|fine|ok|")) << content;
  }
}

TEST_F(PostReaderTest, ReadsKeyThatFirstAppearsInLaterRecord) {
  EXPECT_THAT(read_posts("{\"text\": \"a\"}\n{\"text\": \"b\", \"rationale\": [1]}\n"), ElementsAre("1|a||", "2|b||1"));
}

TEST_F(PostReaderTest, DoesNotCoerceStringsToNullOrNumber) {
  EXPECT_THAT(read_posts("id,text\n1178613994371928065,NA\n007,null\n1e5,007\n"),
              ElementsAre("1178613994371928065|NA||", "007|null||", "1e5|007||"));
  EXPECT_THAT(read_posts(R"({"id": 1178613994371928065, "text": "NA"})"), ElementsAre("1178613994371928065|NA||"));
}

TEST_F(PostReaderTest, KeepsBlankPosts) {
  EXPECT_THAT(read_posts("id,text\na,\nb,  \n"), ElementsAre("a|||", "b|  ||"));
  EXPECT_THAT(read_posts("text\n\"\"\none, two; three\n"), ElementsAre("1|||", "2|one, two; three||"));
}

TEST_F(PostReaderTest, ReportsLineOfUnclosedQuote) {
  EXPECT_THAT(get_read_error("id,text\n1,fine\n2,\"never closed\n3,more\n"),
              AllOf(HasSubstr("line 3"), HasSubstr("quote")));
  EXPECT_THAT(get_read_error("id,text\n1,\"never closed\n2,fine\n3,\"quoted, well\"\n"), HasSubstr("line 2"));
}

TEST_F(PostReaderTest, RejectsOrIgnoresMaskOfWrongLength) {
  const char* content = "id,text,label,rationale\nx,a b c d e,hate,\"[0, 1, 0]\"\n";
  EXPECT_THAT(get_read_error(content), AllOf(HasSubstr("line 2"), HasSubstr("3 values"), HasSubstr("5 words")));
  EXPECT_THAT(read_posts(content, {.bad_rationale_policy = ReadOptions::BadRationalePolicy::ignore}),
              ElementsAre("x|a b c d e|hate|"));
  EXPECT_THAT(get_read_error("text,rationale\na b,\"[0, 2]\"\n"), HasSubstr("zeros and ones"));
}

TEST_F(PostReaderTest, ReportsCauseOfAmbiguousInput) {
  EXPECT_THAT(get_read_error("a,b\n1,2\n"), AllOf(HasSubstr("'a', 'b'"), HasSubstr("--text-column")));
  EXPECT_THAT(read_posts("a,b\n1,2\n", {.text_column = "B"}), ElementsAre("1|2||"));
  EXPECT_THAT(get_read_error("tweet,comment\na,b\n"), HasSubstr("--text-column"));
  EXPECT_THAT(get_read_error("text,Text\na,b\n"), HasSubstr("two columns"));
  EXPECT_THAT(get_read_error("id,text\n1,a,b\n"), AllOf(HasSubstr("line 2"), HasSubstr("3 cells")));
  EXPECT_THAT(get_read_error("id,text\n1,a\nrest of it\n"), HasSubstr("line 3"));
  EXPECT_THAT(get_read_error("text,label\na,\nb,\n"), HasSubstr("no post has a label in the column 'label'"));
  EXPECT_THAT(get_read_error("{\"text\": \"a\"}\n{\"text\": \n"), HasSubstr("line 2"));
  EXPECT_THAT(get_read_error(""), HasSubstr("empty"));
}

TEST_F(PostReaderTest, RoundTripsAnyTextThroughCsv) {
  for_each_seed(200, [&](Random& random) {
    const std::vector<std::string> texts{make_random_text(random), make_random_text(random)};
    const std::string content = "id,text\n" + format_csv_line({{"a", texts[0]}}) + format_csv_line({{"b", texts[1]}});
    EXPECT_THAT(read_posts(content), ElementsAre("a|" + texts[0] + "||", "b|" + texts[1] + "||"));
  });
}

TEST(LabelSetTest, MergesEquivalentLabelSpellings) {
  const LabelSet label_set =
      LabelSet::from_label_counts({{"Hate", 1}, {"hate ", 1}, {"hate", 1}, {"NOT HATE", 1}, {"1.0", 1}, {"1", 1}});
  EXPECT_THAT(label_set.names(), ElementsAre("1", "hate", "NOT HATE"));
  EXPECT_EQ(label_set.find("not  hate"), 2U);
  EXPECT_EQ(label_set.find("1.00"), 0U);
  EXPECT_FALSE(label_set.find("10"));
}

TEST(PostHashTest, IgnoresOnlyWhitespaceAndUnicodeNormalization) {
  EXPECT_EQ(hash_post("caf\u00e9  ok\n"), hash_post("cafe\u0301 ok"));
  EXPECT_EQ(hash_post("abc"), "ba7816bf8f01cfea");  // Saved models store these hashes.
  EXPECT_NE(hash_post("a b"), hash_post("ab"));
}

TEST(RandomSplitTest, StratifiesAndGroupsDuplicates) {
  std::vector<Post> posts;
  posts.reserve(400);
  for (int i = 0; i < 400; ++i) posts.push_back({.text = std::to_string(i % 200), .label = i % 4 == 0 ? "hate" : "ok"});
  for_each_seed(20, [&](Random& random) {
    const std::vector<Split> splits = split_posts_randomly(posts, 0.1, 0, random);
    std::map<std::string, int> validation_counts;
    for (size_t i = 0; i < 200; ++i) {
      EXPECT_EQ(splits[i], splits[i + 200]);
      validation_counts[posts[i].label] += splits[i] == Split::val ? 1 : 0;
    }
    EXPECT_EQ(validation_counts, (std::map<std::string, int>{{"hate", 5}, {"ok", 15}}));
  });
}

}  // namespace
}  // namespace xmutest
