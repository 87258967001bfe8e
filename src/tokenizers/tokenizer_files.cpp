#include "tokenizer_files.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <sstream>

#include "added_tokens.h"
#include "document.h"
#include "sentencepiece.h"
#include "wordpiece.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

using Vocabulary = std::unordered_map<std::string, TokenId>;

/// Infers `lower_case` from the absence of upper-case letters in `vocabulary`, and `strip_accents` from the absence of
/// nonspacing marks.
BertNormalizerOptions infer_normalizer_options(const Vocabulary& vocabulary) {
  BertNormalizerOptions options{.lower_case = true, .strip_accents = true};
  for (const auto& [piece, id] : vocabulary) {
    if (piece.starts_with('[') || piece.starts_with('<')) continue;
    if (std::ranges::any_of(piece, [](char c) { return c >= 'A' && c <= 'Z'; })) return {};
    for (const char32_t c : decode_utf8(normalize_nfd(piece))) {
      if (u_charType(static_cast<UChar32>(c)) == U_NON_SPACING_MARK) options.strip_accents = false;
    }
  }
  return options;
}

class TokenizerReader {
 public:
  TokenizerReader(Tokenizer::Files& files, fs::path directory)
      : files_(files),
        directory_(std::move(directory)),
        config_(read_optional_json(kTokenizerConfigFile)),
        special_tokens_(config_, read_optional_json(kSpecialTokensMapFile)) {}

  SubwordModel read() {
    for (const char* file_name : {kTokenizerJsonFile, kVocabFile, kSentencePieceModelFile, kAlbertModelFile}) {
      if (!files_.contains(file_name)) continue;
      read_added_tokens(/*has_tokenizer_json=*/file_name == kTokenizerJsonFile);
      source_name_ = (directory_ / file_name).string();
      SubwordModel subword_model = file_name == kTokenizerJsonFile
                                       ? read_tokenizer_json(UnorderedJson::parse(files_[file_name]))
                                   : file_name == kVocabFile       ? read_vocab_text(files_[file_name])
                                   : file_name == kAlbertModelFile ? read_albert_model(files_[file_name])
                                                                   : read_sentencepiece_model(files_[file_name]);
      subword_model.added_tokens = special_tokens_.select_added_tokens(subword_model);
      subword_model.path = source_name_;
      return subword_model;
    }
    throw UserError("{} has no tokenizer: expected {}, {}, {} or {}. Save the tokenizer beside the model.",
                    directory_.string(), kTokenizerJsonFile, kVocabFile, kSentencePieceModelFile, kAlbertModelFile);
  }

  [[nodiscard]] const std::string& source_name() const { return source_name_; }

 private:
  [[nodiscard]] Json read_optional_json(const char* file_name) const {
    const auto file_it = files_.find(file_name);
    return file_it == files_.end() ? Json::object()
                                   : parse_json_object(file_it->second, (directory_ / file_name).string());
  }

  /// `added_tokens_decoder` overrides the older `added_tokens.json`, which has no flags.
  void read_added_tokens(bool has_tokenizer_json) {
    const Json added_token_ids = has_tokenizer_json ? Json::object() : read_optional_json(kAddedTokensFile);
    const Json token_records = config_.value("added_tokens_decoder", Json::object());
    for (const auto& [content, id] : added_token_ids.items()) {
      if (content == "<mask>" || token_records.contains(id.dump())) continue;
      special_tokens_.add_token(
          {{"content", content}, {"special", special_tokens_.get_listed_contents().contains(content)}},
          id.get<TokenId>(), (directory_ / kAddedTokensFile).string());
    }
    for (const auto& [id, token_record] : token_records.items())
      special_tokens_.add_token(UnorderedJson(token_record), Json::parse(id).get<TokenId>(), source_name_);
  }

  /// Adds the entries of `vocabulary` that the configuration only lists as special.
  void read_listed_tokens(const Vocabulary& vocabulary) {
    if (config_.contains("added_tokens_decoder")) return;
    for (const std::string& content : special_tokens_.get_listed_contents()) {
      if (const auto it = vocabulary.find(content); it != vocabulary.end())
        special_tokens_.add_token({{"content", content}, {"special", true}}, it->second, source_name_);
    }
  }

  [[nodiscard]] TokenId get_special_token_id(const Vocabulary& vocabulary, const char* role,
                                             const char* default_token) const {
    Json token = config_.value(role, read_optional_json(kSpecialTokensMapFile).value(role, Json(default_token)));
    if (token.is_object()) token = token.at("content");
    const auto it = vocabulary.find(token.get<std::string>());
    if (it == vocabulary.end())
      throw UserError("{}: the vocabulary lacks its {}, {}.", source_name_, role, token.dump());
    return it->second;
  }

  /// Sets an encoder's CLS, SEP and mask token ids. The tokens are those in the configuration, else BERT's, else
  /// RoBERTa's.
  [[nodiscard]] SubwordModel add_special_token_ids(SubwordModel subword_model, const Vocabulary& vocabulary) const {
    const bool uses_bert_tokens = vocabulary.contains("[CLS]") || !vocabulary.contains("<s>");
    subword_model.prefix_ids = {get_special_token_id(vocabulary, "cls_token", uses_bert_tokens ? "[CLS]" : "<s>")};
    subword_model.suffix_ids = {get_special_token_id(vocabulary, "sep_token", uses_bert_tokens ? "[SEP]" : "</s>")};
    subword_model.mask_token_id =
        get_special_token_id(vocabulary, "mask_token", uses_bert_tokens ? "[MASK]" : "<mask>");
    return subword_model;
  }

  void store_config() {
    // `transformers` writes "no limit" as a 31-digit integer, which `parse_json` reads as a string. Omitting the key is
    // equivalent.
    if (config_.value("model_max_length", Json()).is_string()) config_.erase("model_max_length");
    files_[kTokenizerConfigFile] = config_.dump(2) + "\n";
  }

  SubwordModel finalize_wordpiece(WordPiece model) {
    BertNormalizerOptions& options = model.options;
    if (config_.contains("do_lower_case")) options.lower_case = options.strip_accents = config_["do_lower_case"];
    if (config_["strip_accents"].is_boolean()) options.strip_accents = config_["strip_accents"];
    options.handle_chinese_chars = config_.value("tokenize_chinese_chars", options.handle_chinese_chars);
    config_["do_lower_case"] = options.lower_case;
    config_["strip_accents"] = options.strip_accents;
    config_["tokenize_chinese_chars"] = options.handle_chinese_chars;
    store_config();

    model.unk_token_id = get_special_token_id(model.vocabulary, "unk_token", "[UNK]");
    SubwordModel subword_model = add_special_token_ids({.unk_token_id = model.unk_token_id}, model.vocabulary);
    for (const auto& [piece, id] : model.vocabulary) {
      if (id < 0) throw UserError("{}: the piece {} has a negative id.", source_name_, quote(piece));
      subword_model.extend_vocab_size(id);
    }
    const auto shared_model = std::make_shared<const WordPiece>(std::move(model));
    subword_model.tokenize_word = [shared_model](const std::string& word, TokenIds& ids) {
      (*shared_model)(word, ids);
    };
    subword_model.get_word_start_tokens = [shared_model, vocab_size = subword_model.vocab_size] {
      std::vector<std::string> word_start_tokens(vocab_size);
      for (const auto& [piece, id] : shared_model->vocabulary) {
        if (!piece.starts_with("##")) word_start_tokens[static_cast<size_t>(id)] = piece;
      }
      return word_start_tokens;
    };
    return subword_model;
  }

  SubwordModel read_vocab_text(const std::string& text) {
    WordPiece model;
    std::istringstream line_stream(text);
    TokenId id = 0;
    for (std::string piece; std::getline(line_stream, piece); ++id) {
      if (piece.ends_with('\r')) piece.pop_back();
      model.vocabulary[piece] = id;
    }
    if (!config_.contains("do_lower_case")) model.options = infer_normalizer_options(model.vocabulary);
    read_listed_tokens(model.vocabulary);
    return finalize_wordpiece(std::move(model));
  }

  /// XLM-R assigns ids 0 to 3 to <s>, <pad>, </s> and <unk>, followed by SentencePiece's pieces and then <mask>.
  [[nodiscard]] SubwordModel read_sentencepiece_model(const std::string& serialized_model) const {
    const SubwordModel base_model = SentencePiece(serialized_model, source_name_).make_subword_model();
    const auto tokenize_word = [base_tokenize = base_model.tokenize_word](const std::string& word, TokenIds& ids) {
      const size_t start_index = ids.size();
      base_tokenize(word, ids);
      for (TokenId& id : std::span(ids).subspan(start_index)) id = id == 0 ? 3 : id + 1;
    };
    const auto get_word_start_tokens = [get_base_tokens = base_model.get_word_start_tokens] {
      std::vector<std::string> word_start_tokens = get_base_tokens();
      word_start_tokens.emplace(word_start_tokens.begin());
      word_start_tokens.emplace_back();
      return word_start_tokens;
    };
    return {.tokenize_word = tokenize_word,
            .get_word_start_tokens = get_word_start_tokens,
            .prefix_ids = {0},
            .suffix_ids = {2},
            .mask_token_id = static_cast<TokenId>(base_model.vocab_size) + 1,
            .unk_token_id = 3,
            .vocab_size = base_model.vocab_size + 2};
  }

  /// IndicBERT has no configuration, and Python's default would strip its vowel signs.
  SubwordModel read_albert_model(const std::string& serialized_model) {
    const SentencePiece sentencepiece_model(serialized_model, source_name_);
    const Vocabulary vocabulary = sentencepiece_model.get_vocabulary();
    const BertNormalizerOptions inferred_options = infer_normalizer_options(vocabulary);
    const AlbertNormalizerOptions options{
        .replace_quotes = true,
        .strip_accents = !config_.value("keep_accents", !inferred_options.strip_accents),
        .lower_case = config_.value("do_lower_case", inferred_options.lower_case)};
    config_["keep_accents"] = !options.strip_accents;
    config_["do_lower_case"] = options.lower_case;
    store_config();
    read_listed_tokens(vocabulary);
    return add_special_token_ids(sentencepiece_model.make_subword_model(options), vocabulary);
  }

  SubwordModel read_tokenizer_json(const UnorderedJson& document) {
    Vocabulary added_token_ids;
    for (const UnorderedJson& token : document.value("added_tokens", UnorderedJson::array())) {
      special_tokens_.add_token(token, token.at("id"), source_name_);
      added_token_ids[token.at("content")] = token.at("id");
    }
    const UnorderedJson& model_json = document.at("model");
    // Older files omit the model's `type`.
    const char* inferred_type = model_json.contains("merges")   ? "BPE"
                                : model_json.contains("unk_id") ? "Unigram"
                                                                : "WordPiece";
    const std::string type = model_json.value("type", inferred_type);
    SubwordModel subword_model;
    if (type == "BPE") {
      const Json add_prefix_space = config_.value("add_prefix_space", Json());
      subword_model = read_bpe_model(
          document, add_prefix_space.is_boolean() ? std::optional(add_prefix_space == true) : std::nullopt,
          source_name_);
      if (added_token_ids.contains("<mask>")) subword_model.mask_token_id = added_token_ids["<mask>"];
    } else if (type == "Unigram" || type == "WordPiece") {
      subword_model = type == "Unigram"
                          ? add_special_token_ids(read_unigram_model(document, source_name_), added_token_ids)
                          : read_wordpiece(document);
      check_post_processor(document.value("post_processor", UnorderedJson()));
    } else {
      throw_unsupported_component(source_name_, "the model " + quote(type));
    }
    for (const TokenIds& ids :
         {subword_model.prefix_ids, subword_model.suffix_ids, {subword_model.mask_token_id.value_or(0)}}) {
      for (const TokenId id : ids) subword_model.extend_vocab_size(id);
    }
    return subword_model;
  }

  void check_post_processor(const UnorderedJson& processor) const {
    if (processor.is_null()) return;
    const std::string type = processor.at("type");
    if (type == "BertProcessing" || type == "RobertaProcessing") return;
    if (type == "TemplateProcessing" && processor.at("single").size() == 3 &&
        processor.at("single").at(1).contains("Sequence")) {
      return;
    }
    throw_unsupported_component(source_name_, "this form of the post-processor " + quote(type));
  }

  SubwordModel read_wordpiece(const UnorderedJson& document) {
    const auto normalizers = get_component_steps(document, "normalizer", "normalizers");
    const auto pre_tokenizers = get_component_steps(document, "pre_tokenizer", "pretokenizers");
    if (normalizers.size() != 1 || normalizers[0].at("type") != "BertNormalizer" ||
        !normalizers[0].value("clean_text", true)) {
      throw_unsupported_component(source_name_, "the normalizer " + quote(UnorderedJson(normalizers).dump()));
    }
    if (pre_tokenizers.size() != 1 || pre_tokenizers[0].at("type") != "BertPreTokenizer") {
      throw_unsupported_component(source_name_, "the pre-tokenizer " + quote(UnorderedJson(pre_tokenizers).dump()));
    }
    const UnorderedJson& model_json = document.at("model");
    if (model_json.value("continuing_subword_prefix", "##") != "##")
      throw_unsupported_component(source_name_, "a piece prefix other than ##");
    WordPiece model;
    model_json.at("vocab").get_to(model.vocabulary);
    model.max_input_chars_per_word = model_json.value("max_input_chars_per_word", model.max_input_chars_per_word);
    model.options.lower_case = normalizers[0].at("lowercase");
    const UnorderedJson strip_accents = normalizers[0].value("strip_accents", UnorderedJson());
    model.options.strip_accents = strip_accents.is_null() ? model.options.lower_case : strip_accents.get<bool>();
    model.options.handle_chinese_chars = normalizers[0].at("handle_chinese_chars");
    return finalize_wordpiece(std::move(model));
  }

  Tokenizer::Files& files_;
  fs::path directory_;
  Json config_;
  SpecialTokens special_tokens_;
  std::string source_name_ = (directory_ / kTokenizerConfigFile).string();
};

}  // namespace

SubwordModel read_subword_model(Tokenizer::Files& files, const fs::path& directory) {
  std::optional<TokenizerReader> reader;
  try {
    return reader.emplace(files, directory).read();
  } catch (const Json::exception& error) {
    throw UserError("{} is damaged: {:.200}. Download or copy it again.",
                    reader ? reader->source_name() : (directory / kTokenizerConfigFile).string(), error.what());
  }
}

}  // namespace xmutest
