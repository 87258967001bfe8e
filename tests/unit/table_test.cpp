#include "io/number_format.h"
#include "io/zip_package.h"
#include "support/property.h"
#include "support/reading.h"

namespace xmutest {
namespace {

using TableFormatTest = PostFileTest;

TEST_F(TableFormatTest, ReadsSamePostsFromEveryFormatWrittenByPython) {
  size_t file_count = 0;
  for (const auto& file : fs::directory_iterator(get_fixture_path("tables"))) {
    ++file_count;
    EXPECT_THAT(read_posts_from_file(file), ElementsAre("1178613994371928065|hi, <clown>|1|01", "007|कुत्तों को\nदो|0|",
                                                        "c|=SUM(A1) 😡|1|01", "d|NA|0|"))
        << file;
    PostReader reader(file, {}, {.keep_cells = true});
    EXPECT_THAT(reader.read_all_posts().posts[0].cells, testing::Contains(testing::StartsWith("2024-02-29"))) << file;
  }
  EXPECT_EQ(file_count, 7U);
}

TEST_F(TableFormatTest, SelectsSheetByNameOrNumberWithOptionalHeader) {
  const fs::path workbook = get_fixture_path("tables/posts.xlsx");
  for (const char* sheet : {"other", "3"}) {
    EXPECT_THAT(
        read_posts_from_file(workbook, {.sheet = sheet, .no_header = true, .text_column = "1", .label_column = "2"}),
        ElementsAre("1|a stray post|x|"));
  }
  EXPECT_THAT(catch_user_error([&] { read_posts_from_file(workbook, {.sheet = "Other"}); }),
              AllOf(HasSubstr("sheet 'Other'"), HasSubstr("--no-header")));
  EXPECT_THAT(catch_user_error([&] { read_posts_from_file(workbook, {.sheet = "Lost"}); }),
              HasSubstr("'Posts', 'Other'"));
  EXPECT_THAT(catch_user_error([&] {
                read_posts_from_file(workbook,
                                     {.rationale_columns = {"ID"}, .rationale_format = RationaleFormat::mask});
              }),
              HasSubstr("row 4"));
}

TEST_F(TableFormatTest, SelectsColumnsByNumberWithoutHeader) {
  EXPECT_THAT(read_posts("7;hi, you;1\n8;fine;0\n",
                         {.no_header = true, .text_column = "2", .id_column = "1", .label_column = "3"}),
              ElementsAre("7|hi, you|1|", "8|fine|0|"));
  EXPECT_THAT(get_read_error("7,hi\n8,fine\n", {.no_header = true}), HasSubstr("--text-column 2"));
  EXPECT_THAT(read_posts("hi\nfine\n", {.no_header = true}), ElementsAre("1|hi||", "2|fine||"));
}

TEST_F(TableFormatTest, ReadsOnePostPerLineUnlessTextIsTable) {
  file_name = "posts.txt";
  EXPECT_THAT(read_posts("{{ x }} \"hi, you\r\n\r\ncomment\r\n[a]; b"),
              ElementsAre("1|{{ x }} \"hi, you||", "3|comment||", "4|[a]; b||"));
  EXPECT_THAT(read_posts("Title\nid\ttext\n7\thi\n"), ElementsAre("7|hi||"));
  EXPECT_THAT(get_read_error("a,b\n1,x\n2,y\n"), AllOf(HasSubstr("--text-column"), HasSubstr("--no-header")));
  EXPECT_THAT(read_posts("a,b\n1,x\n2,y\n", {.no_header = true}), ElementsAre("1|a,b||", "2|1,x||", "3|2,y||"));
}

TEST_F(TableFormatTest, ReadsAlternativeJsonLayouts) {
  file_name = "posts.json";
  for (const char* content :
       {R"(["a", "b"])", R"({"text": ["a", "b"]})", R"({"version": 1, "comments": [{"text": "a"}, {"text": "b"}]})",
        "{\"text\": \"a\"}\n{\"text\": \"b\"}", R"({"1": {"text": "a"}, "2": {"text": "b"}})"}) {
    EXPECT_THAT(read_posts(content), ElementsAre("1|a||", "2|b||")) << content;
  }
  EXPECT_THAT(read_posts(R"({"id": 123456789012345678901234567890, "text": "a", "rationale": [1]})"),
              ElementsAre("123456789012345678901234567890|a||1"));
  EXPECT_THAT(read_posts(R"([{"text": "a \" NaN", "rationale": NaN}])"), ElementsAre("1|a \" NaN||"));
  EXPECT_THAT(get_read_error(R"({"text": ["a", "b"], "label": [1]})"), HasSubstr("1 values"));
  EXPECT_THAT(get_read_error(R"([{"text": "a"}, 7])"), HasSubstr("record 2"));
}

TEST_F(TableFormatTest, ReadsHateXplainMajorityLabelAndAnnotatorMasks) {
  const char* content = R"({
    "1_gab": {"post_id": "1_gab", "annotators": [{"label": "normal"}, {"label": "rude"}, {"label": "rude"}],
              "rationales": [[0, 1, 1], [0, 0, 1]], "post_tokens": ["hi", "you", "\"clown\""]},
    "2_gab": {"post_id": "2_gab", "annotators": [{"label": "normal"}, {"label": "rude"}, {"label": "hate"}],
              "rationales": [], "post_tokens": ["undecided"]}})";
  EXPECT_THAT(read_posts(content), ElementsAre("1_gab|hi you \"clown\"|rude|011"));
  EXPECT_THAT(read_posts(content, {.combine_mode = ReadOptions::CombineMode::majority}),
              ElementsAre("1_gab|hi you \"clown\"|rude|001"));
}

TEST_F(TableFormatTest, RoundTripsInEveryOutputFormat) {
  for_each_seed(60, [&](Random& random) {
    const std::string text = make_random_text(random) + (random.next() % 2 == 0 ? "_x0041_ _x0041\x01<&]]>\uFFFF" : "");
    const std::string extra_cell = make_random_text(random);
    for (const TableFormat format : {TableFormat::csv, TableFormat::jsonl, TableFormat::xlsx}) {
      const auto writer = create_table_writer(get_path("table"), format, {{"id", "text", "xmutest_split", "=other"}});
      writer->write_row({{{"a"}, {text}, {"-1.5", Cell::Type::number}, {extra_cell}}});
      writer->finish();
      PostReader reader(get_path("table"), {}, {.keep_cells = true});
      EXPECT_THAT(reader.read_all_posts().posts.at(0).cells, ElementsAre("a", text, "-1.5", extra_cell));
      EXPECT_EQ(reader.get_extra_columns([](auto /*name*/) { return false; }).names.back(), "=other");
    }
  });
}

TEST_F(TableFormatTest, DetectsTruncatedOrCorruptFile) {
  const std::vector<std::string> posts = read_posts_from_file(get_fixture_path("tables/posts.xlsx"));
  const std::string workbook = read_file(get_fixture_path("tables/posts.xlsx"));
  for_each_seed(100, [&](Random& random) {
    std::string corrupted_bytes = workbook;
    corrupted_bytes[4 + random.next() % (workbook.size() - 4)] ^= 0x10;
    if (get_read_error(corrupted_bytes) == "no error") {
      EXPECT_EQ(read_posts(corrupted_bytes), posts);
    }
  });
  for (const char* name : {"posts.xlsx", "posts.parquet", "records.json"}) {
    const std::string bytes = read_file(get_fixture_path("tables") / name);
    EXPECT_THAT(get_read_error(bytes.substr(0, bytes.size() / 2)), HasSubstr("posts.csv")) << name;
  }
  EXPECT_THAT(get_read_error("\xD0\xCF\x11\xE0 old"), HasSubstr(".xlsx"));
  EXPECT_THAT(get_read_error(create_zip({{"content.xml", "<a/>"}})), HasSubstr("other kind of zip"));
}

TEST_F(TableFormatTest, JoinsTokenListsAndRejectsOtherNestedValues) {
  EXPECT_THAT(read_posts(R"({"id": 1, "text": ["you", "clown"]})"), ElementsAre("1|you clown||"));
  EXPECT_THAT(read_posts(R"({"body": "[\"a\"]"})", {.text_column = "body"}), ElementsAre(R"(1|["a"]||)"));
  EXPECT_THAT(read_posts("text\n['a']\n{'text': 'a'}\n"), ElementsAre("1|['a']||", "2|{'text': 'a'}||"));
  EXPECT_THAT(read_posts("body\n['you' 'clown']\n[deleted]\n", {.text_column = "body"}),
              ElementsAre("1|you clown||", "2|[deleted]||"));
  EXPECT_THAT(get_read_error("data\n{'text': 'a'}\n", {.text_column = "data"}), HasSubstr("'data.text'"));
  EXPECT_THAT(read_posts(R"([{"a": {"b": {"c": "hi"}}}])", {.text_column = "a.b.c"}), ElementsAre("1|hi||"));
  EXPECT_THAT(get_read_error(R"([{"a": {"b": "hi"}}])", {.text_column = "a.c"}), HasSubstr("has no key 'c'"));
  for (const std::string value : {"{}", R"({"en": "hi"})", "[101, 2017]", R"([{"text": "hi"}])", R"([["a"]])"}) {
    EXPECT_THAT(get_read_error(R"([{"text": )" + value + "}]"), HasSubstr("expected a post")) << value;
  }
  EXPECT_THAT(get_read_error("tokens\n['a' ... 'z']\n", {.text_column = "tokens"}), HasSubstr("list of words"));
}

TEST_F(TableFormatTest, ReadsParquetClassLabelNames) {
  const PostReader reader(get_fixture_path("cases/classlabel.parquet"), {}, {});
  EXPECT_THAT(reader.table().get_class_names(1), ElementsAre("offensive", "normal"));
  EXPECT_THAT(reader.table().get_class_names(0), IsEmpty());
  EXPECT_THAT(PostReader(get_fixture_path("cases/uuid.parquet"), {}, {}).table().get_class_names(1), IsEmpty());
}

TEST_F(TableFormatTest, ReadsWorksheetErrorAsValueExceptInTextColumn) {
  const std::string workbook =
      create_zip({{"_rels/.rels", R"(<r><r Type="x/officeDocument" Target="book.xml"/></r>)"},
                  {"book.xml", R"(<workbook><sheets><sheet name="Posts" id="1"/></sheets></workbook>)"},
                  {"_rels/book.xml.rels", R"(<r><r Id="1" Type="x/worksheet" Target="sheet.xml"/></r>)"},
                  {"sheet.xml", R"(<s><sheetData><row><c t="str"><v>note</v></c><c t="str"><v>text</v></c></row><row>)"
                                R"(<c t="e"><f>1/0</f><v>#DIV/0!</v></c><c t="e"><f>clown</f><v>#NAME?</v></c>)"
                                R"(<c t="e"><v>#N/A</v></c><c t="b"><v>1</v></c><c><v>1.1000000000000001</v></c>)"
                                R"(</row></sheetData></s>)"}});
  EXPECT_THAT(
      PostReader(create_file("posts.xlsx", workbook), {}, {.keep_cells = true}).read_all_posts().posts.at(0).cells,
      ElementsAre("#DIV/0!", "=clown", "#N/A", "True", "1.1"));
}

TEST(NumberFormatTest, FormatsDatesTimesAndPercentages) {
  const auto format_number = [](const char* code, double value) {
    return NumberFormat::parse_format_code(code).format_value(value, /*is_1904_epoch=*/false).value_or("general");
  };
  EXPECT_EQ(format_number("hh:mm:ss", 0.75), "18:00:00");
  EXPECT_EQ(format_number("[$-409]h:mm AM/PM", 0.75), "18:00");
  EXPECT_EQ(format_number("[h]:mm", 1.5), "36:00");
  EXPECT_EQ(format_number("mmm", 45351), "2024-02-29");
  EXPECT_EQ(format_number("d/m/yy h:mm", 1.5), "1900-01-01 12:00:00");
  EXPECT_EQ(format_number("0.00%", 0.07), "7.00%");
  EXPECT_EQ(format_number("0%", 0.256), "25.6%");
  for (const char* code : {"General", "0.0 \"days\"", "[Red]0.00E+00", "0\\%", "[Magenta]#,##0_s"}) {
    EXPECT_EQ(format_number(code, 2), "general") << code;
  }
}

TEST_F(TableFormatTest, RejectsCellAboveWorkbookLengthLimit) {
  const auto writer = create_table_writer(get_path("t.xlsx"), TableFormat::xlsx, {{"text"}});
  std::string max_length_text;
  for (int i = 0; i < 32'767; ++i) max_length_text += "क";
  writer->write_row({{{max_length_text}}});
  EXPECT_THAT(catch_user_error([&] { writer->write_row({{{max_length_text + "a"}}}); }),
              AllOf(HasSubstr("post 2"), HasSubstr(".jsonl")));
}

}  // namespace
}  // namespace xmutest
