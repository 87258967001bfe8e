#include <openssl/evp.h>

#include <set>

#include "document.h"
#include "sentencepiece.h"

namespace xmutest {
namespace {

std::string decode_base64(const std::string& text) {
  const std::vector<unsigned char> base64_digits(text.begin(), text.end());
  std::vector<unsigned char> bytes(text.size());
  const int decoded_size = EVP_DecodeBlock(bytes.data(), base64_digits.data(), static_cast<int>(base64_digits.size()));
  return {bytes.begin(), bytes.begin() + std::max<ptrdiff_t>(0, decoded_size - std::ranges::count(text, '='))};
}

void check_pre_tokenizer(const UnorderedJson& document, const std::string& source_name) {
  bool adds_word_prefix = false;
  for (const UnorderedJson& step : get_component_steps(document, "pre_tokenizer", "pretokenizers")) {
    const std::string type = step.at("type");
    if (type != "Metaspace" && type != "WhitespaceSplit")
      throw_unsupported_component(source_name, "the pre-tokenizer " + quote(type));
    adds_word_prefix |= step.value("replacement", "") == "▁" && step.value("add_prefix_space", true) &&
                        step.value("prepend_scheme", "always") != "never";
  }
  if (!adds_word_prefix)
    throw_unsupported_component(source_name, "a pre-tokenizer that does not start each word with ▁");
  if (document.at("model").value("byte_fallback", false)) throw_unsupported_component(source_name, "byte_fallback");
}

struct Normalizer {
  AlbertNormalizerOptions options;
  std::string character_map;
  bool strips_trailing_space = false;

  Normalizer(const UnorderedJson& document, const std::string& source_name) {
    bool has_nfkd = false;
    for (const UnorderedJson& step : get_component_steps(document, "normalizer", "normalizers")) {
      const std::string type = step.at("type");
      const UnorderedJson pattern = step.value("pattern", UnorderedJson::object());
      const std::string pattern_text = pattern.value("String", "");
      if (type == "Precompiled") {
        character_map = decode_base64(step.at("precompiled_charsmap"));
      } else if (type == "Replace" && (pattern_text == "``" || pattern_text == "''") && step.at("content") == "\"") {
        options.replace_quotes = true;
      } else if (type == "NFKD") {
        has_nfkd = true;
      } else if (type == "StripAccents") {
        options.strip_accents = true;
      } else if (type == "Lowercase") {
        options.lower_case = true;
      } else if (type == "Strip") {
        strips_trailing_space |= step.value("strip_right", true);
      } else if (type != "Replace" || pattern.value("Regex", "") != " {2,}") {
        throw_unsupported_component(source_name, "the normalizer " + quote(type));
      }
    }
    if (has_nfkd != options.strip_accents)
      throw_unsupported_component(source_name, "one of NFKD and StripAccents without the other");
  }
};

}  // namespace

SubwordModel read_unigram_model(const UnorderedJson& document, const std::string& source_name) {
  using PieceType = UnigramModelWriter::PieceType;
  const Normalizer normalizer(document, source_name);
  check_pre_tokenizer(document, source_name);
  std::set<std::string> special_tokens;
  for (const UnorderedJson& token : document.at("added_tokens"))
    special_tokens.insert(token.at("content").get<std::string>());
  const UnorderedJson& model = document.at("model");
  const TokenId unk_token_id = model.at("unk_id");
  // Metaspace alone turns a space before an added token into a piece.
  const bool keeps_space =
      !normalizer.strips_trailing_space && get_component_steps(document, "pre_tokenizer", "pretokenizers").size() == 1;
  std::optional<TokenId> space_token_id;
  UnigramModelWriter writer;
  for (TokenId id = 0; const UnorderedJson& entry : model.at("vocab")) {
    const auto& piece = entry.at(0).get_ref<const std::string&>();
    const PieceType piece_type = special_tokens.contains(piece) ? PieceType::control : PieceType::normal;
    if (keeps_space && piece == "▁") space_token_id = id;
    writer.add_piece(piece, entry.at(1), id++ == unk_token_id ? PieceType::unknown : piece_type);
  }
  SubwordModel subword_model =
      SentencePiece(writer.serialize(normalizer.character_map), source_name).make_subword_model(normalizer.options);
  subword_model.space_token_id = space_token_id;
  return subword_model;
}

}  // namespace xmutest
