#include "support/support.h"

namespace xmutest {
namespace {

class TokenizerFilesTest : public TempDirectoryTest {
 protected:
  /// Returns the probabilities that `model` gives to one post.
  Json predict_probabilities(const std::string& model, const std::string& text) {
    create_file("post.jsonl", Json{{"text", text}}.dump() + "\n");
    return run_expecting_success("predict post.jsonl --precision fp32 --model " + model)
        .parse_json_lines()
        .at(0)
        .at("probabilities");
  }
};

TEST_F(TokenizerFilesTest, RejectsTrainedVocabularyTruncatedByOneLineOrCharacter) {
  run_expecting_success(
      "train --data $sample/val.csv --val $sample/test.csv --encoder tiny --stage 1 --epochs 1 --out tiny");
  copy_fixture("trained/format-5-cnn", "cnn");
  for (const std::string model : {"tiny", "cnn"}) {
    const std::string vocabulary = read_file(get_path(model) / "vocab.txt");
    for (const size_t size : {vocabulary.rfind('\n', vocabulary.size() - 2) + 1, vocabulary.size() - 2}) {
      create_file(model + "/vocab.txt", vocabulary.substr(0, size));
      EXPECT_THAT(run_expecting_usage_error("predict $sample/val.csv --model " + model),
                  HasSubstr(model + "/vocab.txt is truncated"));
    }
  }
  EXPECT_THAT(run_expecting_usage_error("train --data $sample/train.csv --encoder tiny/ --out next"),
              HasSubstr("vocab.txt is truncated"));
}

TEST_F(TokenizerFilesTest, AddedSpecialTokenSelectsItsEmbedding) {
  copy_fixture("models/bert", "model");
  fs::remove(get_path("model/tokenizer.json"));
  const std::string vocabulary = read_file(get_path("model/vocab.txt"));
  const size_t last_line_offset = vocabulary.rfind('\n', vocabulary.size() - 2) + 1;
  create_file("model/vocab.txt", vocabulary.substr(0, last_line_offset) + "zzlast\n");
  const Json expected = predict_probabilities("model", "you zzlast");

  create_file("model/vocab.txt", vocabulary.substr(0, last_line_offset));
  edit_json("model/tokenizer_config.json",
            [](Json& config) { config["added_tokens_decoder"]["699"] = {{"content", "@USER"}, {"special", true}}; });
  EXPECT_EQ(predict_probabilities("model", "you @USER"), expected);
}

}  // namespace
}  // namespace xmutest
