#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_map>

#include "xmutest/tokenizers/tokenizer.h"

namespace xmutest {

/// Byte-pair encoding: starts with one token per character, and merges adjacent tokens in order of merge rank.
class BpeModel {
 public:
  std::unordered_map<std::string, TokenId> vocabulary;
  /// The token for an out-of-vocabulary character. If neither this nor `byte_fallback` is set, the character is
  /// dropped.
  std::optional<TokenId> unk_token_id;
  bool fuse_unknown = false;
  /// Encodes an out-of-vocabulary character as byte tokens, `<0x00>` to `<0xFF>`.
  bool byte_fallback = false;
  /// Encodes a pre-token that is in `vocabulary` as that single token.
  bool ignore_merges = false;

  /// Adds a merge with the next rank. Returns false if `left_token`, `right_token` or their concatenation is not in
  /// `vocabulary`.
  bool add_merge(const std::string& left_token, const std::string& right_token);
  void operator()(const std::string& pre_token, TokenIds& ids) const;

 private:
  struct Merge {
    size_t rank;
    TokenId merged_token_id;
  };

  [[nodiscard]] TokenIds encode_characters(const std::string& pre_token) const;

  std::unordered_map<uint64_t, Merge> merges_;
};

/// Byte-level vocabularies represent each byte by a printable character.
std::string encode_byte_level(std::string_view bytes);
std::string decode_byte_level(std::string_view characters);

}  // namespace xmutest
