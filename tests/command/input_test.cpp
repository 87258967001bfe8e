// Reads each file through the program, so that the same tests can run against an earlier release.
#include <fmt/ranges.h>

#include "support/support.h"
#include "xmutest/io/csv.h"

namespace xmutest {
namespace {

class InputTest : public TempDirectoryTest {
 protected:
  static constexpr const char* kModelFlag = " --model $fixtures/trained/format-1-bert ";

  /// Returns the records that `data split` writes when it assigns every post to the training split.
  std::vector<Json> read_records(const std::string& arguments) {
    run_expecting_success("data split --rows train=1- --exact --format jsonl --overwrite --out split " + arguments);
    return ProcessResult{.out = read_file(get_path("split/train.jsonl"))}.parse_json_lines();
  }

  /// Returns one field of each record as text; a mask is its digits, such as "0011".
  std::vector<std::string> read_field(const std::string& field, const std::string& arguments) {
    std::vector<std::string> field_values;
    for (const Json& record : read_records(arguments)) {
      const Json value = record.value(field, Json::array());
      field_values.push_back(value.is_array() ? fmt::to_string(fmt::join(value.get<std::vector<int>>(), ""))
                                              : format_scalar(value));
    }
    return field_values;
  }

  static std::string get_case_path(const std::string& name) { return get_fixture_path("cases/" + name).string(); }
};

TEST_F(InputTest, UnquotedTsvRowsAreNotMerged) {
  EXPECT_THAT(read_field("text", get_case_path("raw-swallow.tsv")),
              ElementsAre("\"you are a clown", "what a fine match", "see you at lunch, he said\"", "go home fool"));
}

TEST_F(InputTest, UnquotedTsvKeepsItsQuotes) {
  EXPECT_THAT(read_field("text", get_case_path("raw-quote.tsv")),
              ElementsAre("\"Clown\" is what I call you", "what a fine match"));
}

TEST_F(InputTest, DataRowWithColumnNamesIsNotTheHeader) {
  EXPECT_THAT(read_field("text", get_case_path("header.csv")),
              ElementsAre("you clown", "nice day", "posh fools", "you donkey"));
}

TEST_F(InputTest, PostOnStandardInputIsNotAHeader) {
  const ProcessResult result =
      run_shell(std::string("echo 'Like, comment, subscribe' | \"$xmutest\" predict -") + kModelFlag);
  const auto records = result.parse_json_lines();
  ASSERT_EQ(records.size(), 1U) << result.err;
  EXPECT_EQ(records[0]["text"], "Like, comment, subscribe");
}

TEST_F(InputTest, RowWithAnotherCellCountIsAnError) {
  EXPECT_THAT(run_expecting_usage_error("data check " + get_case_path("comma-cut.csv")),
              HasSubstr("line 3: the row has 2 cells, but line 2 has 3 and the header has 3"));
}

TEST_F(InputTest, DefaultIdInPlainTextIsTheLineNumber) {
  EXPECT_THAT(read_field("id", get_case_path("blank-line.txt")), ElementsAre("1", "3"));
}

TEST_F(InputTest, TokenListIsJoined) {
  EXPECT_THAT(read_field("text", get_case_path("token-list.jsonl") + " --text-column tokens"),
              ElementsAre("you are a clown", "what a fine match", "go home silly fool", "see you at lunch"));
}

TEST_F(InputTest, ObjectIsNeverAPost) {
  EXPECT_THAT(run_expecting_usage_error("data check --text-column data " + get_case_path("label-studio.json")),
              AllOf(HasSubstr("record 1"), HasSubstr("object"), HasSubstr("--text-column 'data.text'")));
  EXPECT_THAT(read_field("text", get_case_path("label-studio.json") + " --text-column data.text"),
              ElementsAre("you are a clown", "what a fine match", "go home silly fool", "see you at lunch"));
}

TEST_F(InputTest, SpanTextIdentifiesUtf16Offsets) {
  EXPECT_THAT(read_field("rationale", get_case_path("utf16-spans.csv")), ElementsAre("001000", ""));
}

TEST_F(InputTest, InlineMarksSelectOnlyBracketedWords) {
  EXPECT_THAT(run_expecting_usage_error("data split --out split " + get_case_path("inline-marks.csv")),
              AllOf(HasSubstr("line 2"), HasSubstr("unmatched bracket")));
  EXPECT_THAT(read_field("rationale", get_case_path("inline-marks.csv") + " --bad-rationales ignore"),
              ElementsAre("", "00101", ""));
}

TEST_F(InputTest, PhrasesAreSplitAtCommasBarsAndLineBreaks) {
  EXPECT_THAT(read_field("rationale", get_case_path("comma-phrases.csv")), ElementsAre("010001", "0100010", "010001"));
}

TEST_F(InputTest, NumpyArraysAreMasks) {
  EXPECT_THAT(read_field("rationale", get_case_path("numpy-nested.csv")), ElementsAre("0011", ""));
}

TEST_F(InputTest, NumpyArraysAreAnnotatorVotes) {
  EXPECT_THAT(read_field("label", get_case_path("numpy-annotators.csv")), ElementsAre("2", "1", "2", "1"));
  EXPECT_THAT(read_field("rationale", get_case_path("numpy-annotators.csv")), ElementsAre("0001", "", "0011", ""));
}

TEST_F(InputTest, ParquetUuidIsHexadecimal) {
  EXPECT_THAT(read_field("id", get_case_path("uuid.parquet")),
              ElementsAre("80000000-0000-0000-0000-0000000000ff", "00000000-0000-0000-0000-000000000007"));
}

TEST_F(InputTest, WorksheetTimesAndPercentagesAreFormatted) {
  EXPECT_THAT(read_field("text", get_case_path("cells.xlsx")),
              ElementsAre("12:30", "100%", "2024-02-29", "2024-02-29", "a_x000D_b\x01"));
}

TEST_F(InputTest, ChartSheetIsSkipped) {
  EXPECT_THAT(read_field("label", get_case_path("chart-first.xlsx")), ElementsAre("1"));
  EXPECT_THAT(run_expecting_usage_error("data check --sheet Chart1 " + get_case_path("chart-first.xlsx")),
              HasSubstr("one of 'Posts'"));
}

TEST_F(InputTest, MarkedWordsRoundTrip) {
  create_file("posts.csv", "text\n" +
                               format_csv_line({{"you clown; you are a clown and you are a fool ; a real clown"}}) +
                               format_csv_line({{"@user fool 0 fool none fool, what a fine match it is"}}));
  for (const std::string name : {"results.csv", "results.xlsx"}) {
    run_expecting_success(fmt::format("explain posts.csv --method occlusion --top 4 -o {}{}", name, kModelFlag));
    const auto expected = read_field("rationale", name);
    EXPECT_THAT(expected, testing::Each(HasSubstr("1")));
    EXPECT_EQ(read_field("rationale", name + " --rationale-column marked_words"), expected);
  }
}

TEST_F(InputTest, InputFormatOverridesDetection) {
  create_file("posts.csv", "id,text\n{\"a\": 1}\n");
  EXPECT_THAT(read_field("text", "posts.csv --input-format lines"), ElementsAre("id,text", "{\"a\": 1}"));
}

}  // namespace
}  // namespace xmutest
