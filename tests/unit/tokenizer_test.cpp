#include <set>

#include "support/property.h"
#include "support/support.h"
#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {
namespace {

Window encode_text(Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(to_word_sequence(split_words(text)), 512).front();
}

class TokenizerTest : public TempDirectoryTest {
 protected:
  /// Loads the tokenizer of the fixture `model` from the files `names` only.
  Tokenizer load_from_files(const std::string& model, const std::vector<std::string>& names) {
    Tokenizer::Files files;
    for (const std::string& name : names) files[name] = read_file(get_fixture_path("models/" + model) / name);
    return {files, get_path("")};
  }

  static void expect_reference_ids(const std::string& model, Tokenizer tokenizer) {
    const Json reference = read_json_object(get_fixture_path("references/" + model + "/expected.json"));
    for (const Json& test_case : reference["cases"]) {
      const Window window = encode_text(tokenizer, test_case["text"].get<std::string>());
      EXPECT_EQ(window.ids, test_case["ids"].get<TokenIds>()) << test_case["text"];
      EXPECT_EQ(window.word_ids, test_case["words"].get<TokenIds>()) << test_case["text"];
    }
  }
};

// The cases include joiners, words with no tokens, text that normalization lengthens, and punctuation.
TEST_F(TokenizerTest, IdsAndWordIndicesMatchTransformersForEveryFileFormat) {
  expect_reference_ids("bert", load_from_files("bert", {"tokenizer.json"}));
  expect_reference_ids("bert", load_from_files("bert", {"vocab.txt", "tokenizer_config.json"}));
  expect_reference_ids("bert", load_from_files("bert", {"vocab.txt"}));
  expect_reference_ids("xlmr", load_from_files("xlmr", {"tokenizer.json"}));
  expect_reference_ids("xlmr", load_from_files("xlmr", {"sentencepiece.bpe.model"}));
}

TEST_F(TokenizerTest, BpeAndAlbertIdsMatchTransformers) {
  const std::vector<std::pair<std::string, std::string>> files{{"roberta", "tokenizer.json"},
                                                               {"llama", "tokenizer.json"},
                                                               {"mistral", "tokenizer.json"},
                                                               {"albert", "tokenizer.json"},
                                                               {"albert", "spiece.model"}};
  for (const auto& [model, file] : files) {
    Tokenizer tokenizer = load_from_files(model, {file, "tokenizer_config.json"});
    const Json reference = read_json_object(get_fixture_path("references/" + model + ".json"));
    for (const Json& test_case : reference["cases"])
      EXPECT_EQ(encode_text(tokenizer, test_case["text"].get<std::string>()).ids, test_case["ids"].get<TokenIds>())
          << model << test_case["text"];
  }
}

TEST_F(TokenizerTest, AlbertWithoutConfigKeepsAccentsAndSavesSetting) {
  Tokenizer tokenizer = load_from_files("albert", {"spiece.model"});
  EXPECT_NE(encode_text(tokenizer, "कुत्तों").ids, encode_text(tokenizer, "कतत").ids);
  tokenizer.save(get_path("saved"));
  EXPECT_EQ(read_json_object(get_path("saved/tokenizer_config.json"))["keep_accents"], true);
}

TEST_F(TokenizerTest, PromptedPostMatchesIdsOfConcatenatedText) {
  for (const char* model : {"llama", "mistral"}) {
    Tokenizer plain_tokenizer = Tokenizer::load(get_fixture_path("models") / model);
    Tokenizer prompted_tokenizer = plain_tokenizer;
    const TokenIds prefix_ids = prompted_tokenizer.apply_prompt_template("Is this rude: {post} It is");
    for_each_seed(50, [&](Random& random) {
      const std::string post = make_random_text(random);
      TokenIds ids = prefix_ids;
      std::ranges::copy(encode_text(prompted_tokenizer, post).ids, std::back_inserter(ids));
      EXPECT_EQ(ids, encode_text(plain_tokenizer, "Is this rude: " + post + " It is").ids) << model;
    });
  }
}

TEST_F(TokenizerTest, EncodesMaskedWordAsEllipsisWithoutMaskToken) {
  Tokenizer tokenizer = Tokenizer::load(get_fixture_path("models/mistral"));
  EXPECT_EQ(tokenizer.encode({{{.text = "fool", .is_masked = true}}}, 512).front().ids,
            encode_text(tokenizer, "...").ids);
}

TEST_F(TokenizerTest, LowerCasingAndAccentStrippingMatchTransformers) {
  copy_fixture("models/bert", "m");
  create_file("m/tokenizer_config.json", R"({"do_lower_case": true})");
  Tokenizer tokenizer = Tokenizer::load(get_path("m"));
  const Json reference = read_json_object(get_fixture_path("references/uncased.json"));
  for (const auto& [text, ids] : reference.items())
    EXPECT_EQ(encode_text(tokenizer, text).ids, ids.get<TokenIds>()) << text;
}

TEST_F(TokenizerTest, CasedVocabularyWithoutConfigKeepsAccentsAndSavesSetting) {
  Tokenizer tokenizer({{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\n[MASK]\nThe\nयह\nयहा\nयहाँ\n"}}, "here");
  EXPECT_THAT(encode_text(tokenizer, "यहाँ यह The").ids, ElementsAre(1, 7, 5, 4, 2));
  tokenizer.save(get_path("saved"));
  const Json config = read_json_object(get_path("saved/tokenizer_config.json"));
  EXPECT_EQ(config["do_lower_case"], false);
  EXPECT_EQ(config["strip_accents"], false);
}

TEST_F(TokenizerTest, EncodesSpecialTokenStringsAsTextAndMaskedWordAsOneToken) {
  for (const char* model : {"bert", "xlmr"}) {
    Tokenizer tokenizer = Tokenizer::load(get_fixture_path("models") / model);
    const TokenIds special_ids = tokenizer.encode({{{.text = "shameless", .is_masked = true}}}, 512).front().ids;
    ASSERT_EQ(special_ids.size(), 3U);
    const TokenIds ids = encode_text(tokenizer, "[SEP] </s> <mask> [MASK] <s> [CLS]").ids;
    for (const TokenId id : std::span(ids).subspan(1, ids.size() - 2))
      EXPECT_THAT(special_ids, Not(testing::Contains(id)));
  }
}

TEST_F(TokenizerTest, NfcAndNfdGiveSameIds) {
  Tokenizer tokenizer = Tokenizer::load(get_fixture_path("models/bert"));
  EXPECT_EQ(encode_text(tokenizer, "caf\u00e9 \u095b").ids, encode_text(tokenizer, "cafe\u0301 \u091c\u093c").ids);
}

TEST_F(TokenizerTest, WindowsRespectLimitAndCoverEveryWord) {
  Tokenizer tokenizer = Tokenizer::load(get_fixture_path("models/xlmr"));
  for_each_seed(100, [&](Random& random) {
    const WordSequence words(random.next() % 300, {.is_masked = true});
    const size_t max_length = 3 + random.next() % 70;
    std::set<int32_t> covered_word_indices;
    for (const Window& window : tokenizer.encode(words, max_length)) {
      EXPECT_LE(window.ids.size(), max_length);
      covered_word_indices.insert(window.word_ids.begin(), window.word_ids.end());
    }
    EXPECT_EQ(covered_word_indices.size(), words.size() + 1);
  });
}

TEST_F(TokenizerTest, RejectsUnsupportedComponentByName) {
  const auto get_error_after_edit = [&](const char* model, const std::function<void(nlohmann::json&)>& edit) {
    auto document = nlohmann::json::parse(read_file(get_fixture_path("models") / model / "tokenizer.json"));
    edit(document);
    return catch_user_error([&] { static_cast<void>(Tokenizer({{"tokenizer.json", document.dump()}}, "here")); });
  };
  EXPECT_THAT(get_error_after_edit("bert", [](auto& j) { j["model"]["type"] = "BPE"; }), HasSubstr("BPE"));
  EXPECT_THAT(get_error_after_edit("bert", [](auto& j) { j["pre_tokenizer"]["type"] = "Digits"; }),
              HasSubstr("Digits"));
  EXPECT_THAT(get_error_after_edit("xlmr", [](auto& j) { j["normalizer"]["type"] = "Nmt"; }), HasSubstr("Nmt"));
  EXPECT_THAT(get_error_after_edit("xlmr", [](auto& j) { j["added_tokens"][0]["special"] = false; }),
              HasSubstr("added token"));
  EXPECT_THAT(get_error_after_edit("xlmr", [](auto& j) { j["model"].erase("vocab"); }),
              HasSubstr("tokenizer.json is damaged"));
}

TEST_F(TokenizerTest, RejectsTruncatedVocabButAcceptsPaddedEmbeddings) {
  const auto get_error = [&](size_t token_count, bool ends_with_newline, size_t row_count) {
    std::string vocabulary = "[UNK]\n[CLS]\n[SEP]\n[MASK]";
    for (size_t id = 4; id < token_count; ++id) vocabulary += fmt::format("\nT{}", id);
    create_file("vocab.txt", vocabulary + (ends_with_newline ? "\n" : ""));
    return catch_user_error([&] { Tokenizer::load_for_embeddings(get_path(""), {.row_count = row_count}); });
  };
  EXPECT_THAT(get_error(1500, true, 3052),
              AllOf(HasSubstr("vocab.txt is truncated"), HasSubstr("1500"), HasSubstr("3052")));
  EXPECT_THAT(get_error(3051, false, 3052), HasSubstr("vocab.txt is truncated"));
  EXPECT_THAT(get_error(1500, false, 3200), HasSubstr("vocab.txt is truncated"));
  EXPECT_THAT(get_error(3053, true, 3052), HasSubstr("vocab.txt has 3053 tokens"));
  EXPECT_EQ(get_error(3052, false, 3052), "no error");
  EXPECT_EQ(get_error(3052, false, 3072), "no error");
  EXPECT_EQ(get_error(3110, true, 3210), "no error");
  EXPECT_EQ(get_error(3052, true, 5000), "no error");
}

TEST_F(TokenizerTest, RejectsOtherTruncatedFilesWithTheirPath) {
  for (const auto& [model, name] : {std::pair{"xlmr", "sentencepiece.bpe.model"},
                                    {"albert", "spiece.model"},
                                    {"roberta", "tokenizer.json"},
                                    {"xlmr", "tokenizer_config.json"}}) {
    const std::string content = read_file(get_fixture_path("models") / model / name);
    // Consecutive sizes include boundaries between SentencePiece's pieces.
    for (size_t size = 200; size < 260; ++size) {
      const Tokenizer::Files files{{name, content.substr(0, size)}};
      EXPECT_THAT(catch_user_error([&] { static_cast<void>(Tokenizer(files, "here")); }),
                  HasSubstr(fmt::format("here/{}", name)))
          << size;
    }
  }
}

TEST_F(TokenizerTest, TrainedVocabularyCoversItsWordsAndRoundTrips) {
  const std::string text = "Clown clown clowns कुत्तों कुत्तों చెప్పు";
  Tokenizer trained_tokenizer(train_wordpiece(split_words(text), 1000), "here");
  EXPECT_THAT(encode_text(trained_tokenizer, text).ids, Not(testing::Contains(1)));  // [UNK]
  EXPECT_EQ(encode_text(trained_tokenizer, "CLOWN कुत्तों").ids.size(), 4U);
  trained_tokenizer.save(get_path("saved"));
  Tokenizer loaded_tokenizer = Tokenizer::load(get_path("saved"));
  EXPECT_EQ(encode_text(loaded_tokenizer, text).ids, encode_text(trained_tokenizer, text).ids);
}

}  // namespace
}  // namespace xmutest
