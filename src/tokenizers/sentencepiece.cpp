#include "sentencepiece.h"

#include <sentencepiece_processor.h>
#include <unicode/locid.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <array>
#include <bit>
#include <memory>
#include <utility>

#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// Appends a length-delimited protocol buffer field to `message`.
void append_field(std::string& message, unsigned field_number, std::string_view bytes) {
  message += static_cast<char>(field_number << 3U | 2U);
  size_t length = bytes.size();
  for (; length >= 0x80; length >>= 7U) message += static_cast<char>(length | 0x80U);
  message += static_cast<char>(length);
  message += bytes;
}

/// Whether `serialized_model`, a valid ModelProto, has `normalizer_spec`. That field follows the pieces, so a file that
/// was truncated between two pieces, which still parses, lacks it.
bool has_normalizer_spec(std::string_view serialized_model) {
  constexpr size_t kNormalizerSpecTag = 3U << 3U | 2U;
  size_t offset = 0;
  const auto read_varint = [&] {
    size_t value = 0;
    for (unsigned shift = 0; offset < serialized_model.size() && shift < 32; shift += 7) {
      const auto byte = static_cast<uint8_t>(serialized_model[offset++]);
      value |= size_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  while (offset < serialized_model.size()) {
    if (read_varint() == kNormalizerSpecTag) return true;
    const size_t field_size = read_varint();
    offset += field_size;
  }
  return false;
}

std::string normalize_word(const std::string& word, AlbertNormalizerOptions options) {
  auto text = icu::UnicodeString::fromUTF8(word);
  if (options.replace_quotes) text.findAndReplace(u"``", u"\"").findAndReplace(u"''", u"\"");
  std::string replaced_text;
  text.toUTF8String(replaced_text);
  std::string normalized_word;
  for (const char32_t code_point : decode_utf8(options.strip_accents ? normalize_nfkd(replaced_text) : replaced_text)) {
    const auto c = static_cast<UChar32>(code_point);
    if (options.strip_accents && (U_GET_GC_MASK(c) & U_GC_M_MASK) != 0) continue;
    icu::UnicodeString character(c);
    (options.lower_case ? character.toLower(icu::Locale::getRoot()) : character).toUTF8String(normalized_word);
  }
  return normalized_word;
}

}  // namespace

// The field numbers are those of sentencepiece_model.proto.
void UnigramModelWriter::add_piece(std::string_view piece, float score, PieceType type) {
  constexpr char kScoreTag = 0x15;
  constexpr char kTypeTag = 0x18;
  std::string piece_message;
  append_field(piece_message, 1, piece);
  piece_message += kScoreTag;
  piece_message.append(std::bit_cast<std::array<char, sizeof score>>(score).data(), sizeof score);
  piece_message += {kTypeTag, static_cast<char>(type)};
  append_field(bytes_, 1, piece_message);
}

std::string UnigramModelWriter::serialize(std::string_view character_map) {
  std::string normalizer_spec;
  append_field(normalizer_spec, 2, character_map);
  append_field(bytes_, 3, normalizer_spec);
  return std::move(bytes_);
}

SentencePiece::SentencePiece(std::string_view serialized_model, const std::string& source_name)
    : processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto({serialized_model.data(), serialized_model.size()}).ok() ||
      !has_normalizer_spec(serialized_model)) {
    throw UserError("{} does not contain a valid SentencePiece model. Download or copy it again.", source_name);
  }
}

std::unordered_map<std::string, TokenId> SentencePiece::get_vocabulary() const {
  std::unordered_map<std::string, TokenId> vocabulary;
  for (int id = 0; id < processor_->GetPieceSize(); ++id) vocabulary.emplace(processor_->IdToPiece(id), id);
  return vocabulary;
}

SubwordModel SentencePiece::make_subword_model(AlbertNormalizerOptions options) const {
  const auto tokenize_word = [processor = processor_, options](const std::string& word, TokenIds& ids) {
    const bool needs_normalization = options.replace_quotes || options.strip_accents || options.lower_case;
    const std::vector<int> piece_ids =
        processor->EncodeAsIds(needs_normalization ? normalize_word(word, options) : word);
    ids.append_range(piece_ids);
  };
  const auto get_word_start_tokens = [processor = processor_] {
    constexpr std::string_view kSpaceMarker = "▁";
    std::vector<std::string> word_start_tokens(static_cast<size_t>(processor->GetPieceSize()));
    for (int id = 0; std::string& word : word_start_tokens) {
      if (const std::string_view piece = processor->IdToPiece(id++); piece.starts_with(kSpaceMarker))
        word = piece.substr(kSpaceMarker.size());
    }
    return word_start_tokens;
  };
  return {.tokenize_word = tokenize_word,
          .get_word_start_tokens = get_word_start_tokens,
          .unk_token_id = processor_->unk_id(),
          .vocab_size = static_cast<size_t>(processor_->GetPieceSize())};
}

}  // namespace xmutest
