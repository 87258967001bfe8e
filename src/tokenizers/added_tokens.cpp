#include "added_tokens.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <utility>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// `token` is a string or a serialized `tokenizers.AddedToken`.
std::string get_content(const Json& token) {
  return (token.is_object() ? token.at("content") : token).get<std::string>();
}

/// Whether the code point that contains the byte `offset` is in `\w` of Unicode regular expressions.
bool is_word_character(std::string_view text, size_t offset) {
  constexpr uint32_t kWordCategoryMask = U_GC_L_MASK | U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK;
  if (offset >= text.size()) return false;
  while (offset > 0 && U8_IS_TRAIL(text[offset])) --offset;
  const std::string_view bytes = text.substr(offset, size_t{1} + U8_COUNT_TRAIL_BYTES(text[offset]));
  return (U_GET_GC_MASK(static_cast<UChar32>(decode_utf8(bytes).front())) & kWordCategoryMask) != 0;
}

bool matches_at(const AddedToken& token, std::string_view text, size_t offset) {
  const auto fold_case = [&](char c) { return token.ignore_case && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  if (!std::ranges::equal(text.substr(offset, token.content.size()), token.content, {}, fold_case, fold_case))
    return false;
  if (!token.single_word) return true;
  return (offset == 0 || !is_word_character(text, offset - 1)) &&
         !is_word_character(text, offset + token.content.size());
}

}  // namespace

SpecialTokens::SpecialTokens(const Json& config, const Json& special_tokens_map)
    : role_contents_{"[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]", "<s>", "</s>", "<pad>", "<unk>", "<mask>"},
      lower_case_(config.value("do_lower_case", Json()) == true) {
  for (const Json* token_config : {&config, &special_tokens_map}) {
    for (const char* role : {"bos", "eos", "cls", "sep", "pad", "unk", "mask"}) {
      if (const Json token = token_config->value(fmt::format("{}_token", role), Json()); !token.is_null())
        role_contents_.insert(get_content(token));
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : token_config->value(key, Json())) listed_contents_.insert(get_content(token));
    }
  }
}

void SpecialTokens::add_token(const UnorderedJson& token_json, TokenId id, const std::string& source_name) {
  const std::string content = token_json.at("content");
  if (!token_json.value("special", false) || content.empty() || content.contains(' '))
    throw_unsupported_component(source_name, "the added token " + quote(content));
  tokens_by_content_[content] = {.content = normalize_nfc(content),
                                 .id = id,
                                 .single_word = token_json.value("single_word", false),
                                 .lstrip = token_json.value("lstrip", false),
                                 .rstrip = token_json.value("rstrip", false),
                                 .ignore_case = lower_case_ && token_json.value("normalized", false)};
}

// A decoder's chat markers have no role in its files. They are written <|name|>, or are bracketed entries of the base
// vocabulary, such as [INST].
bool SpecialTokens::is_structural(const AddedToken& token, const SubwordModel& subword_model) const {
  const std::string& content = token.content;
  const bool is_prefix_or_suffix = std::ranges::contains(subword_model.prefix_ids, token.id) ||
                                   std::ranges::contains(subword_model.suffix_ids, token.id);
  const bool is_decoder_marker = !subword_model.mask_token_id && std::cmp_less(token.id, subword_model.vocab_size) &&
                                 (content.starts_with('<') || content.starts_with('['));
  return role_contents_.contains(content) || is_prefix_or_suffix || token.id == subword_model.unk_token_id ||
         is_decoder_marker || content.starts_with("<|");
}

std::vector<AddedToken> SpecialTokens::select_added_tokens(const SubwordModel& subword_model) const {
  std::vector<AddedToken> tokens;
  for (const auto& [content, token] : tokens_by_content_) {
    if (!is_structural(token, subword_model)) tokens.push_back(token);
  }
  std::ranges::sort(tokens, {}, &AddedToken::id);
  return tokens;
}

AddedTokenMatch find_added_token(std::span<const AddedToken> tokens, std::string_view text, size_t start_offset) {
  for (size_t offset = start_offset; offset < text.size(); ++offset) {
    const AddedToken* longest_match = nullptr;
    for (const AddedToken& token : tokens) {
      if ((longest_match == nullptr || token.content.size() > longest_match->content.size()) &&
          matches_at(token, text, offset))
        longest_match = &token;
    }
    if (longest_match != nullptr) return {.offset = offset, .token = longest_match};
  }
  return {.offset = text.size()};
}

}  // namespace xmutest
