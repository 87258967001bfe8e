#include "support/support.h"
#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {
namespace {

TokenIds encode_text(Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(to_word_sequence(split_words(text)), 512).front().ids;
}

nlohmann::json read_tokenizer_json(const std::string& model) {
  return nlohmann::json::parse(read_file(get_fixture_path("models") / model / "tokenizer.json"));
}

constexpr const char* kVocabulary = "[UNK]\n[CLS]\n[SEP]\n[MASK]\nyou\n@\nuser\n";

using AddedTokensTest = TempDirectoryTest;

TEST_F(AddedTokensTest, MatchesIdsOfTokenizersLibrary) {
  const auto reference = nlohmann::json::parse(read_file(get_fixture_path("references/added-tokens.json")));
  ASSERT_EQ(reference["cases"].size(), 10U);
  for (const auto& test_case : reference["cases"]) {
    nlohmann::json document = read_tokenizer_json(test_case["model"]);
    document.update(test_case["replaced"]);
    for (const auto& token : test_case["added"]) document["added_tokens"].push_back(token);
    Tokenizer tokenizer({{"tokenizer.json", document.dump()}}, "here");
    for (const auto& [text, ids] : test_case["ids"].items())
      EXPECT_EQ(encode_text(tokenizer, text), ids.get<TokenIds>())
          << test_case["model"] << test_case["replaced"] << text;
  }
}

TEST_F(AddedTokensTest, ReadsTokensFromEveryConfigFile) {
  const std::string special_tokens_json = R"({"additional_special_tokens": ["@USER"]})";
  for (const Tokenizer::Files& files : std::vector<Tokenizer::Files>{
           {{"vocab.txt", kVocabulary},
            {"added_tokens.json", R"({"@USER": 7})"},
            {"special_tokens_map.json", special_tokens_json}},
           {{"vocab.txt", std::string(kVocabulary) + "@USER\n"}, {"tokenizer_config.json", special_tokens_json}},
           {{"vocab.txt", kVocabulary},
            {"added_tokens.json", R"({"@USER": 7})"},
            {"tokenizer_config.json", R"({"added_tokens_decoder": {"7": {"content": "@USER", "special": true}}})"}},
           {{"vocab.txt", kVocabulary}, {"tokenizer_config.json", R"({"do_lower_case": true,
              "added_tokens_decoder": {"7": {"content": "@user", "special": true, "normalized": true}}})"}}}) {
    Tokenizer tokenizer(files, "here");
    EXPECT_THAT(encode_text(tokenizer, "@USER you"), ElementsAre(1, 7, 4, 2));
  }
}

TEST_F(AddedTokensTest, EncodesControlTokensAsText) {
  nlohmann::json document = read_tokenizer_json("mistral");
  Tokenizer original_tokenizer({{"tokenizer.json", document.dump()}}, "here");
  document["added_tokens"][3]["content"] = "[INST]";
  for (TokenId id = 700; const char* content : {"<|eot_id|>", "[PADDING]", "@USER"})
    document["added_tokens"].push_back({{"id", id++}, {"content", content}, {"special", true}});
  Tokenizer tokenizer({{"tokenizer.json", document.dump()}, {"tokenizer_config.json", R"({"pad_token": "[PADDING]"})"}},
                      "here");
  const std::string text = "</s>[INST] <s> <unk> <|eot_id|> [PADDING] <0x41>";
  EXPECT_EQ(encode_text(tokenizer, text), encode_text(original_tokenizer, text));
  EXPECT_EQ(encode_text(tokenizer, "@USER").back(), 702);
}

TEST_F(AddedTokensTest, EncodesTokenWithoutEmbeddingAsText) {
  create_file("vocab.txt", kVocabulary);
  create_file("tokenizer_config.json", R"({"added_tokens_decoder": {"7": {"content": "@USER", "special": true}}})");
  Tokenizer tokenizer = Tokenizer::load_for_embeddings(get_path(""), {.row_count = 7});
  EXPECT_THAT(encode_text(tokenizer, "@USER"), ElementsAre(1, 5, 6, 2));
}

}  // namespace
}  // namespace xmutest
