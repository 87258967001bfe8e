#include "support/support.h"
#include "xmutest/data/post_reader.h"

namespace xmutest {
namespace {

using CalibrationCommandTest = TempDirectoryTest;

TEST_F(CalibrationCommandTest, PredictionsAreInvariantToValidationClassRatio) {
  std::string skewed_posts;
  for (int harmful_count = 0; const Post& post : read_corpus(get_source_path("data/sample/val.csv"), {}).posts) {
    if (post.label != "normal" && ++harmful_count > 2) continue;
    skewed_posts += Json{{"text", post.text}, {"label", post.label}}.dump() + "\n";
  }
  create_file("skewed.jsonl", skewed_posts);
  const auto predict_labels = [&](const std::string& validation_path) {
    run_expecting_success("train --data $sample/train.csv --kind svm --overwrite --out model --val " + validation_path);
    std::vector<std::string> labels;
    for (const Json& record : run_expecting_success("predict $sample/test.csv --model model").parse_json_lines())
      labels.push_back(record.at("label"));
    return labels;
  };
  const std::vector<std::string> expected = predict_labels("$sample/val.csv");
  EXPECT_GT(std::ranges::count(expected, "offensive"), 40);
  EXPECT_EQ(predict_labels("skewed.jsonl"), expected);
}

}  // namespace
}  // namespace xmutest
