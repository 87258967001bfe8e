#include <atomic>

#include "io/zip_package.h"
#include "support/server.h"
#include "support/support.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

class DataCommandTest : public TempDirectoryTest {
 protected:
  Json run_data_check(const std::string& arguments) {
    return Json::parse(run_expecting_success("data check --json " + arguments).out)["files"];
  }
  /// One field of each post of a file, joined by spaces.
  std::string join_field(const std::string& file, std::string Post::* field = &Post::id) {
    std::string joined_values;
    for (const Post& post : read_corpus(get_path(file), {}).posts)
      joined_values += (joined_values.empty() ? "" : " ") + post.*field;
    return joined_values;
  }
};

TEST_F(DataCommandTest, CheckReportsEachProblemWithItsRow) {
  create_file("a.csv",
              "id,text,label,rationale_1,rationale_2\n1,you clown,Hate,clown,you clown\n2,fine day,0.0,,\n"
              "3,you  clown,0,,\n3,a b c,hate,\"[0, 1]\",invented\n5, ,hate,,\n6,\x1b[2J,,,\n");
  create_file("b.csv", "text,label\nnew,\"hate,fake\"\nfine day,0\n");
  const Json files = run_data_check("a.csv b.csv --encoder $fixtures/models/bert");
  EXPECT_EQ(files[0]["labels"], Json({{"0", 2}, {"hate", 3}}));
  EXPECT_EQ(files[0]["benign"], "0");
  EXPECT_EQ(files[0]["words"]["max"], 3);
  EXPECT_EQ(files[0]["word_agreement"]["cohen_kappa"]["1-2"], 0);
  EXPECT_EQ(files[0]["long_post_rate"], 0);
  for (const auto& [key, line] : std::map<std::string, int>{{"bad_rationales", 5},
                                                            {"missing_phrases", 5},
                                                            {"no_label", 7},
                                                            {"blank", 6},
                                                            {"repeated_ids", 5},
                                                            {"duplicates", 4},
                                                            {"conflicts", 4}}) {
    EXPECT_EQ(files[0]["problems"][key]["count"], 1) << key;
    EXPECT_THAT(files[0]["problems"][key]["cases"][0].get<std::string>(),
                HasSubstr(fmt::format("a.csv, line {}", line)))
        << key;
  }
  EXPECT_EQ(files[1]["problems"]["overlap_with_1"]["cases"][0], "b.csv, line 3 is in a.csv, line 3");
  EXPECT_EQ(files[1]["problems"]["label_lists"]["count"], 1);
  EXPECT_THAT(run_expecting_success("data check a.csv").out,
              AllOf(HasSubstr("Conflicting labels: 1"), Not(HasSubstr("\x1b"))));
}

TEST_F(DataCommandTest, SplitIsStratifiedSeededAndGroupsDuplicates) {
  std::string posts = "Tweet,Class,source\n";
  for (int i = 0; i < 400; ++i) posts += fmt::format("@user {},{},s\n", i % 200, i % 4 == 0 ? "hate" : "normal");
  create_file("posts.csv", posts);
  for (const std::string format : {"csv", "xlsx", "jsonl"}) {
    run_expecting_success(fmt::format("data split posts.csv --test 0.2 --format {0} --out {0}", format));
    const Json files = run_data_check(fmt::format("{0}/train.{0} {0}/val.{0} {0}/test.{0}", format));
    EXPECT_EQ(files[1]["labels"], Json({{"hate", 10}, {"normal", 30}}));
    EXPECT_EQ(files[2]["labels"], Json({{"hate", 20}, {"normal", 60}}));
    EXPECT_EQ(files[2]["problems"]["overlap_with_1"]["count"], 0);
    EXPECT_EQ(join_field(fmt::format("{0}/test.{0}", format)), join_field("csv/test.csv"));
    EXPECT_THAT(join_field(fmt::format("{0}/test.{0}", format), &Post::text), Not(HasSubstr("'")));
  }
  EXPECT_THAT(read_file(get_path("csv/test.csv")), AllOf(HasSubstr(",'@user"), HasSubstr(",source\n")));
  run_expecting_success("data split posts.csv --test 0.2 --seed 2 --out other");
  EXPECT_NE(join_field("other/test.csv"), join_field("csv/test.csv"));
}

TEST_F(DataCommandTest, SplitAssignsByColumnRowRangesOrFile) {
  create_file("posts.csv", "id,text,label,set\na,one,x,train\nb,two,y,Dev\nc,three,x,test\nd,one,x,test\n");
  run_expecting_success("data split posts.csv --column set --out s");
  EXPECT_EQ(join_field("s/train.csv") + "|" + join_field("s/val.csv") + "|" + join_field("s/test.csv"), "a d|b|c");
  EXPECT_THAT(run_expecting_usage_error("data split posts.csv --out s"), HasSubstr("--overwrite"));
  EXPECT_THAT(run_expecting_usage_error("data split s/train.csv --out s --overwrite"), HasSubstr("would be lost"));
  run_expecting_success("data split posts.csv --rows train=1-2,test=3- --exact --out s --overwrite");
  EXPECT_EQ(join_field("s/train.csv") + "|" + join_field("s/test.csv"), "a b|c d");
  EXPECT_FALSE(fs::exists(get_path("s/val.csv")));
  EXPECT_THAT(run_expecting_usage_error("data split posts.csv --rows 1-3,3-4 --out t"), HasSubstr("two ranges"));
  EXPECT_THAT(run_expecting_usage_error("data split posts.csv --column label --out t"), HasSubstr("line 2"));
  create_file("ids.json", R"({"train": ["a"], "test": ["d", "z"]})");
  EXPECT_THAT(run_expecting_usage_error("data split posts.csv --split-file ids.json --out t"), HasSubstr("'z'"));
}

TEST_F(DataCommandTest, GetVerifiesDownloadsAndWritesOfficialSplit) {
  std::map<std::string, std::string> files{
      {"/posts.csv", "comment,offensive_label,rationales_annotator1\nyou clown,1.0,clown\nfine,0,\ngood,0,\n"},
      {"/ids.json", R"({"train": ["3"], "val": ["2"], "test": ["1"]})"}};
  std::atomic<int> request_count = 0;
  const LoopbackServer server([&](const LoopbackServer::Request& request) -> LoopbackServer::Response {
    ++request_count;
    if (request.path == "/moved/ids.json") return {.status = 302, .headers = {{"Location", "/ids.json"}}};
    return files.contains(request.path) ? LoopbackServer::Response{.body = files[request.path]}
                                        : LoopbackServer::Response{.status = 404};
  });
  const auto make_source = [&](const std::string& url_path, const std::string& file) {
    return Json{{"url", server.url() + url_path}, {"git_blob", compute_git_blob_hash(files[file])}};
  };
  const Json common_fields{
      {"terms", "Free."}, {"citation", "A Made-up Set"}, {"posts", make_source("/posts.csv", "/posts.csv")}};
  Json manifest{{"ids", common_fields}, {"rows", common_fields}, {"changed", common_fields}, {"gone", common_fields}};
  manifest["ids"]["split"] = make_source("/moved/ids.json", "/ids.json");
  manifest["rows"].update(Json::parse(R"({"rows": {"test": [1]}, "labels": {"0": "normal", "1": "rude"}})"));
  manifest["changed"]["posts"] = make_source("/posts.csv", "/ids.json");
  manifest["gone"]["posts"] = make_source("/gone.csv", "/ids.json");
  write_json(get_path("m.json"), manifest);

  EXPECT_THAT(run_expecting_success("data get ids --manifest m.json --out a").out,
              AllOf(HasSubstr("Free."), HasSubstr("A Made-up Set")));
  EXPECT_EQ(join_field("a/train.csv") + join_field("a/val.csv") + join_field("a/test.csv"), "321");
  const int initial_request_count = request_count;
  run_expecting_success("data get rows --manifest m.json --out a --overwrite");
  EXPECT_EQ(request_count, initial_request_count);
  EXPECT_THAT(read_file(get_path("a/test.csv")), HasSubstr("1,you clown,rude,\"[0, 1]\""));
  EXPECT_THAT(run_xmutest("data get changed --manifest m.json --out b").err, HasSubstr("has the hash"));
  EXPECT_THAT(run_xmutest("data get gone --manifest m.json --out b").err, HasSubstr("404"));
  EXPECT_TRUE(fs::is_empty(get_path("b")));
  EXPECT_THAT(run_expecting_usage_error("data get hatexplian --out c"), HasSubstr("'hatexplain'?"));
  EXPECT_EQ(compute_git_blob_hash(""), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

TEST_F(DataCommandTest, BinaryMergesHarmfulLabelsOfDataAndModel) {
  create_file("three.csv", "text,label\na,normal\nb,normal\nc,spam\nd,spam\ne,hate\nf,hate\n");
  create_file("other.csv", "text,label\na,NOT\nc,HOF\n");
  run_expecting_success("train --binary --epochs 1 --encoder $fixtures/models/bert --data three.csv --out m");
  EXPECT_EQ(read_json_object(get_path("m/config.json"))["id2label"], Json({{"0", "normal"}, {"1", "harmful"}}));
  EXPECT_THAT(run_expecting_usage_error("eval --data three.csv --model m"),
              AllOf(HasSubstr("'spam'"), HasSubstr("--binary")));
  EXPECT_THAT(run_expecting_success("eval --data other.csv --model m --binary").err,
              HasSubstr("takes 'NOT' as benign"));
  create_file("r.jsonl", R"({"id": 1, "probabilities": {"hate": 0.2, "normal": 0.6, "spam": 0.2}})"
                         "\n"
                         R"({"id": 2, "probabilities": {"hate": 0.1, "normal": 0.2, "spam": 0.7}})");
  const Json scores =
      Json::parse(run_expecting_success("eval --data other.csv --explanations r.jsonl --binary --json").out);
  EXPECT_EQ(scores["macro_f1"], 1);
  EXPECT_EQ(scores["auroc"], 1);
}

TEST_F(DataCommandTest, ResultsKeepExtraColumnsFromFileOrPipe) {
  const std::string model = " --model $fixtures/trained/format-1-bert ";
  run_expecting_success("explain $fixtures/tables/posts.parquet" + model + "-o r.csv");
  EXPECT_EQ(run_shell("cat $fixtures/tables/posts.parquet | \"$xmutest\" explain -" + model + "-o r.xlsx").status, 0);
  for (const std::string name : {"r.csv", "r.xlsx"}) {
    PostReader reader(get_path(name), {}, {.keep_cells = true});
    const Corpus results = reader.read_all_posts();
    EXPECT_THAT(std::span(results.columns).last(3), ElementsAre("input_label", "input_rationale", "day"));
    EXPECT_THAT(std::span(results.posts[2].cells).last(3), ElementsAre("1", "[0,1]", "2024-02-29"));
    EXPECT_EQ(results.posts[2].text, "=SUM(A1) 😡");
    EXPECT_EQ(Json::parse(run_expecting_success("eval --json --data r.csv --explanations " + name).out)["accuracy"], 1);
  }
  create_file("long.txt", std::string(40'000, 'k'));
  EXPECT_THAT(run_expecting_usage_error("predict long.txt" + model + "-o r.xlsx"),
              HasSubstr("too long for a workbook"));
}

TEST_F(DataCommandTest, RejectsOversizedInputInBoundedTimeAndMemory) {
  std::string zip_bomb = create_zip({{"_rels/.rels", "<a/>"}});
  zip_bomb.replace(zip_bomb.find("PK\x01\x02") + 24, 4, "\xFF\xFF\xFF\x7F");  // The part's unpacked size.
  create_file("bomb.xlsx", zip_bomb);
  create_file("deep.json", std::string(1'000'000, '['));
  create_file("long.csv", "text\n" + std::string(1'000'001, 'k'));
  for (const auto& [command, expected_message] :
       std::map<std::string, std::string>{{"cat bomb.xlsx", "500 MB"},
                                          {"printf '[{\"text\":'; cat deep.json", "100 deep"},
                                          {"cat long.csv", "1000000"},
                                          {"printf 'id,text\\n1,\"'; yes", "16 MB"},
                                          {"echo id,text; yes , | tr -d '\\n'", "columns"}}) {
    const ProcessResult result = run_shell("(" + command + ") | (ulimit -d 400000 -t 10; \"$xmutest\" data check -)");
    EXPECT_EQ(result.status, 2) << command;
    EXPECT_THAT(result.err, HasSubstr(expected_message));
  }
}

}  // namespace
}  // namespace xmutest
