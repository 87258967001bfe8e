#pragma once

#include <set>

#include "document.h"
#include "xmutest/util/json.h"

// Special tokens that were added for fine-tuning, such as `@USER`.
namespace xmutest {

/// Collects the special tokens that a tokenizer's files declare, and separates the added ones from the structural ones.
class SpecialTokens {
 public:
  /// `config` is `tokenizer_config.json`, and `special_tokens_map` is `special_tokens_map.json`.
  SpecialTokens(const Json& config, const Json& special_tokens_map);

  /// The contents in `additional_special_tokens` and `extra_special_tokens`.
  [[nodiscard]] const std::set<std::string>& get_listed_contents() const { return listed_contents_; }
  /// Adds a token from `token_json`, a serialized `tokenizers.AddedToken`, or replaces one with the same content.
  /// Throws if it is not special. `source_name` identifies the file in error messages.
  void add_token(const UnorderedJson& token_json, TokenId id, const std::string& source_name);
  /// Returns the tokens that match text in a post, by ascending id.
  [[nodiscard]] std::vector<AddedToken> select_added_tokens(const SubwordModel& subword_model) const;

 private:
  [[nodiscard]] bool is_structural(const AddedToken& token, const SubwordModel& subword_model) const;

  /// The contents of `cls_token`, `pad_token` and the other roles.
  std::set<std::string> role_contents_;
  std::set<std::string> listed_contents_;
  std::map<std::string, AddedToken> tokens_by_content_;
  bool lower_case_;
};

struct AddedTokenMatch {
  size_t offset = 0;
  /// Null if nothing matches, and then `offset` is the size of the text.
  const AddedToken* token = nullptr;
};

/// Returns the leftmost, longest match in `text` at or after the byte offset `start_offset`.
AddedTokenMatch find_added_token(std::span<const AddedToken> tokens, std::string_view text, size_t start_offset);

}  // namespace xmutest
