#include <fmt/ranges.h>

#include <ranges>

#include "support/property.h"
#include "support/support.h"

namespace xmutest {
namespace {

class LabelCommandTest : public TempDirectoryTest {
 protected:
  Json check_file(const std::string& arguments) {
    return Json::parse(run_expecting_success("data check --json " + arguments).out)["files"][0];
  }
  Json check_case(const std::string& arguments) { return check_file("\"$fixtures\"/cases/" + arguments); }
  Json run_eval(const std::string& arguments) {
    return Json::parse(run_expecting_success("eval --json " + arguments).out);
  }

  /// The sample with `normal` as 1 and `offensive` as 0: `marked.csv` with rationales, `bare.csv` without.
  void write_inverted_sample() {
    ASSERT_EQ(run_shell(R"(sed 's/,normal,/,1,/; s/,offensive,/,0,/' "$sample"/train.csv > marked.csv &&
                       sed '1s/rationale/unused/' marked.csv > bare.csv)")
                  .status,
              0);
  }
};

TEST_F(LabelCommandTest, RejectsNumericLabelsAndShowsExamplesOfEach) {
  create_file("posts.csv", "label,text\n0,you clown\n1,nice day\n0,go home fool\n1,good match\n0,third insult\n");
  const std::string message = run_expecting_usage_error("train --kind svm --data posts.csv --out model");
  EXPECT_THAT(message, AllOf(HasSubstr("--benign"), HasSubstr("'you clown', 'go home fool'"),
                             HasSubstr("'nice day', 'good match'"), Not(HasSubstr("third"))));
  EXPECT_TRUE(check_file("posts.csv")["benign"].is_null());
}

TEST_F(LabelCommandTest, InfersBenignLabelFromRationales) {
  write_inverted_sample();
  EXPECT_EQ(check_file("marked.csv")["benign"], "1");
  run_expecting_success("train --kind svm --data marked.csv --out model");
  EXPECT_EQ(read_json_object(get_path("model/xmutest.json"))["benign"], "1");
}

TEST_F(LabelCommandTest, UsesModelBenignLabelUnlessDataContradictsIt) {
  write_inverted_sample();
  run_expecting_success("train --kind svm --data bare.csv --benign 0 --out inverted");
  EXPECT_THAT(run_expecting_success("eval --data bare.csv --model inverted --method all").err,
              HasSubstr("'0' as benign"));
  EXPECT_THAT(run_expecting_usage_error("eval --data marked.csv --model inverted"),
              AllOf(HasSubstr("'1' is benign by the rationales"), HasSubstr("--benign")));
}

TEST_F(LabelCommandTest, ReadsClassNamesFromParquetMetadata) {
  const Json report = check_case("classlabel.parquet");
  EXPECT_EQ(report["labels"], (Json{{"normal", 2}, {"offensive", 2}}));
  EXPECT_EQ(report["benign"], "normal");
  EXPECT_EQ(check_case("classlabel.parquet --benign 1")["benign"], "normal");
}

TEST_F(LabelCommandTest, OmitsAndCountsUnlabeledPosts) {
  const Json minus_one_report = check_case("minus-one.csv --label-column toxic --binary");
  EXPECT_EQ(minus_one_report["labels"], (Json{{"0", 2}, {"1", 2}}));
  EXPECT_EQ(minus_one_report["problems"]["no_label"]["count"], 2);
  EXPECT_EQ(check_case("nan-labels.csv --binary")["problems"]["no_label"]["count"], 2);
  EXPECT_THAT(run_expecting_success("data check --binary \"$fixtures\"/cases/nan-labels.csv").err,
              HasSubstr("'hate' (3), 'nromal' (1)"));

  create_file("gold.csv", "text,label\na,hate\nb,\nc,#REF!\nd,normal\n");
  create_file("results.csv", "id,label\n1,hate\n2,hate\n3,hate\n4,normal\n");
  const ProcessResult result = run_expecting_success("eval --json --data gold.csv --explanations results.csv");
  EXPECT_EQ(Json::parse(result.out)["posts"], 2);
  EXPECT_EQ(Json::parse(result.out)["accuracy"], 1);
  EXPECT_THAT(result.err, HasSubstr("unlabelled posts left out: 2"));
}

TEST_F(LabelCommandTest, RequiresThresholdForScores) {
  EXPECT_THAT(run_expecting_usage_error("data check \"$fixtures\"/cases/soft-label.csv --label-column score --binary"),
              HasSubstr("--label-threshold"));
  EXPECT_EQ(check_case("soft-label.csv --label-column score --binary --label-threshold 0.5")["labels"],
            (Json{{"benign", 3}, {"harmful", 2}}));
}

TEST_F(LabelCommandTest, DetectsLabelInLists) {
  EXPECT_EQ(check_case("list-label.jsonl --detect offensive")["labels"],
            (Json{{"not offensive", 2}, {"offensive", 2}}));
  EXPECT_EQ(check_case("list-label.jsonl")["labels"], (Json{{"normal", 2}, {"offensive", 2}}));
  EXPECT_THAT(run_expecting_usage_error("data check \"$fixtures\"/cases/underscore-label.csv --detect hateful"),
              AllOf(HasSubstr("abusive_hateful"), HasSubstr("--label-separator")));
  EXPECT_EQ(check_case("underscore-label.csv --detect hateful --label-separator _")["labels"]["hateful"], 2);
}

TEST_F(LabelCommandTest, TreatsUndetectedPostsAsBenign) {
  create_file("posts.csv", "text,label\na,\"fake,spam\"\nb,non-hostile\n");
  EXPECT_EQ(check_file("posts.csv --detect fake")["benign"], "not fake");
  EXPECT_EQ(check_file("posts.csv --detect spam")["benign"], "not spam");
}

TEST_F(LabelCommandTest, IgnoresLabelsAndAcceptsSeveralBenignOnes) {
  EXPECT_EQ(check_case("other-language.csv --binary --ignore-label not-English")["labels"],
            (Json{{"Not_offensive", 1}, {"Offensive_Insult", 1}}));
  EXPECT_EQ(check_case("other-language.csv --binary --benign Not_offensive --benign not-English")["labels"],
            (Json{{"Not_offensive", 2}, {"Offensive_Insult", 1}}));
}

TEST_F(LabelCommandTest, MergesSeveralBenignLabelsInTraining) {
  ASSERT_EQ(run_shell(R"(sed '0~2s/,normal,/,other,/' "$sample"/train.csv > posts.csv)").status, 0);
  run_expecting_success("train --kind svm --data posts.csv --benign normal --benign other --out model");
  EXPECT_EQ(read_json_object(get_path("model/config.json"))["label2id"], (Json{{"normal", 0}, {"offensive", 1}}));
  EXPECT_GT(run_eval("--data posts.csv --model model --method all --benign normal --benign other")["accuracy"], 0.95);
}

TEST_F(LabelCommandTest, ReadsRejectedProdigyPostsAsBenign) {
  const Json report = check_case("answer-reject.jsonl");
  EXPECT_EQ(report["labels"], (Json{{"not OFFENSIVE", 2}, {"OFFENSIVE", 2}}));
  EXPECT_EQ(report["benign"], "not OFFENSIVE");
}

TEST_F(LabelCommandTest, ScoresFileWithoutBenignPosts) {
  const std::string data_flag = "--data \"$fixtures\"/cases/all-hateful.csv ";
  create_file("results.csv", "id,label\n1,hateful\n2,non-hateful\n");
  for (const char* flags : {"", "--binary", "--benign non-hateful", "--binary --benign non-hateful"}) {
    const Json scores = run_eval(data_flag + "--explanations results.csv " + flags);
    EXPECT_EQ(scores["harmful_recall"], 0.5) << flags;
    EXPECT_EQ(scores["harmful_precision"], 1) << flags;
  }
  run_expecting_success("train --kind svm --data \"$sample\"/train.csv --out model");
  const auto records =
      run_expecting_success("predict \"$fixtures\"/cases/all-hateful.csv --model model").parse_json_lines();
  const double recall = static_cast<double>(std::ranges::count(records, "offensive",
                                                               [](const Json& record) { return record["label"]; })) /
                        2;
  for (const char* flags : {"", "--binary"})
    EXPECT_EQ(run_eval(data_flag + "--model model " + flags)["harmful_recall"], recall);
}

TEST_F(LabelCommandTest, SplitKeepsEvidenceOfBenignLabel) {
  write_inverted_sample();
  run_expecting_success("data split bare.csv --benign 1 --out by-flag");
  EXPECT_EQ(check_file("by-flag/train.csv")["benign"], "1");
  run_expecting_success(
      "data split \"$fixtures\"/cases/minus-one.csv --label-column toxic --out by-column --format xlsx");
  EXPECT_EQ(check_file("by-column/train.xlsx")["benign"], "0");
}

TEST_F(LabelCommandTest, RejectsTooManyClasses) {
  std::string content = "text,label\nnice,normal\n";
  for (int i = 0; i < 20'000; ++i) content += fmt::format("post {0},class {0}\n", i);
  create_file("posts.csv", content);
  EXPECT_THAT(run_expecting_usage_error("train --kind svm --data posts.csv --out model"),
              AllOf(HasSubstr("20001 different labels"), HasSubstr("limit is 1000")));
}

/// A gold file and its results, with the classes 0 (benign), 1 and 2 under any names and in any order.
struct LabeledResults {
  std::vector<size_t> gold;
  std::vector<std::vector<double>> probabilities;

  LabeledResults(Random& random, size_t class_count) {
    for (size_t post = 0; post < 24; ++post) {
      gold.push_back(post % class_count);
      std::vector<double>& row = probabilities.emplace_back(class_count);
      std::ranges::generate(row, [&] { return random.uniform(); });
      row[gold.back()] += 0.3;
      const double row_sum = std::ranges::fold_left(row, 0.0, std::plus());
      for (double& value : row) value /= row_sum;
    }
  }

  [[nodiscard]] std::string format_gold(const std::vector<std::string>& names, bool has_rationales) const {
    std::string content = "id,text,label,rationale\n";
    for (size_t post = 0; post < gold.size(); ++post)
      content += fmt::format("{0},post p{0},{1},{2}\n", post, names[gold[post]],
                             has_rationales && gold[post] > 0 ? "0 1" : "");
    return content;
  }

  [[nodiscard]] std::string format_results(const std::vector<std::string>& names,
                                           const std::vector<size_t>& class_order, bool has_provenance) const {
    std::string content;
    for (size_t post = 0; const std::vector<double>& row : probabilities) {
      Json record{{"id", post++}, {"label", names[static_cast<size_t>(std::ranges::max_element(row) - row.begin())]}};
      for (const size_t index : class_order) record["probabilities"][names[index]] = row[index];
      record["rationale"] = {post % 3 == 0 ? 1 : 0, 1};
      if (has_provenance) record["benign_labels"] = {names[0]};
      content += record.dump() + "\n";
    }
    return content;
  }
};

TEST_F(LabelCommandTest, RenumberingLabelsPreservesScoresOrIsRejected) {
  for_each_seed(24, [&](Random& random) {
    const size_t class_count = 2 + random.next() % 2;
    const bool has_rationales = random.next() % 2 == 0;
    const bool has_provenance = random.next() % 2 == 0;
    const std::string command = fmt::format("eval --json --resamples 20 --data gold.csv --explanations results.jsonl{}",
                                            random.next() % 2 == 0 ? " --binary" : "");
    const LabeledResults results(random, class_count);
    const auto run_eval = [&](const std::vector<std::string>& names, const std::vector<size_t>& class_order) {
      create_file("gold.csv", results.format_gold(names, has_rationales));
      create_file("results.jsonl", results.format_results(names, class_order, has_provenance));
      return run_xmutest(command);
    };
    auto class_order = std::views::iota(size_t{0}, class_count) | std::ranges::to<std::vector>();
    const ProcessResult expected = run_eval({"normal", "hate", "offensive"}, class_order);
    ASSERT_EQ(expected.status, 0) << expected.err;

    std::vector<std::string> numeric_labels{"0", "1", "2"};
    numeric_labels.resize(class_count);
    random.shuffle(numeric_labels);
    random.shuffle(class_order);
    const ProcessResult actual = run_eval(numeric_labels, class_order);
    ASSERT_EQ(actual.status, has_rationales || has_provenance ? 0 : 2) << actual.err;
    if (actual.status == 0) {
      EXPECT_EQ(actual.out, expected.out);
    }
  });
}

}  // namespace
}  // namespace xmutest
