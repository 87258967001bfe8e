#include "byte_pairs.h"

#include <fmt/format.h>

#include <queue>
#include <tuple>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

uint64_t make_pair_key(TokenId left_id, TokenId right_id) {
  return uint64_t{static_cast<uint32_t>(left_id)} << 32U | static_cast<uint32_t>(right_id);
}

/// A printable Latin-1 byte maps to the same code point; the other bytes map to consecutive code points from U+0100.
const std::u32string& get_byte_alphabet() {
  static const std::u32string alphabet = [] {
    std::u32string characters;
    for (char32_t byte = 0, next_code_point = 256; byte < 256; ++byte)
      characters += (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : next_code_point++;
    return characters;
  }();
  return alphabet;
}

}  // namespace

bool BpeModel::add_merge(const std::string& left_token, const std::string& right_token) {
  const auto left_it = vocabulary.find(left_token);
  const auto right_it = vocabulary.find(right_token);
  const auto merged_token_it = vocabulary.find(left_token + right_token);
  if (left_it == vocabulary.end() || right_it == vocabulary.end() || merged_token_it == vocabulary.end()) return false;
  merges_.try_emplace(make_pair_key(left_it->second, right_it->second),
                      Merge{.rank = merges_.size(), .merged_token_id = merged_token_it->second});
  return true;
}

TokenIds BpeModel::encode_characters(const std::string& pre_token) const {
  TokenIds ids;
  for (const char32_t code_point : decode_utf8(pre_token)) {
    std::string character;
    append_code_point(character, code_point);
    if (const auto it = vocabulary.find(character); it != vocabulary.end()) {
      ids.push_back(it->second);
      continue;
    }
    TokenIds byte_token_ids;
    for (const char byte : byte_fallback ? character : "") {
      const auto it = vocabulary.find(fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte)));
      if (it != vocabulary.end()) byte_token_ids.push_back(it->second);
    }
    if (byte_token_ids.size() == character.size()) {
      ids.append_range(byte_token_ids);
    } else if (unk_token_id && (!fuse_unknown || ids.empty() || ids.back() != *unk_token_id)) {
      ids.push_back(*unk_token_id);
    }
  }
  return ids;
}

// The right token of a merge is set to kRemoved. Candidate merges are kept in a min-heap for O(n log n) time, and stale
// candidates are skipped when popped.
void BpeModel::operator()(const std::string& pre_token, TokenIds& ids) const {
  constexpr TokenId kRemovedTokenId = -1;
  if (const auto vocabulary_it = vocabulary.find(pre_token); ignore_merges && vocabulary_it != vocabulary.end())
    return ids.push_back(vocabulary_it->second);
  TokenIds token_ids = encode_characters(pre_token);
  const auto find_next_index = [&](size_t index) {
    for (++index; index < token_ids.size() && token_ids[index] == kRemovedTokenId;) ++index;
    return index;
  };
  const auto find_merge = [&](size_t index) -> const Merge* {
    const size_t next_index = find_next_index(index);
    const auto it = next_index < token_ids.size() ? merges_.find(make_pair_key(token_ids[index], token_ids[next_index]))
                                                  : merges_.end();
    return it == merges_.end() ? nullptr : &it->second;
  };
  using Candidate = std::pair<size_t, size_t>;  // (merge rank, token index)
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto push_candidate = [&](size_t index) {
    if (const Merge* merge = find_merge(index)) candidates.emplace(merge->rank, index);
  };
  for (size_t index = 0; index < token_ids.size(); ++index) push_candidate(index);
  while (!candidates.empty()) {
    auto [rank, index] = candidates.top();
    candidates.pop();
    const Merge* merge = find_merge(index);
    if (merge == nullptr || merge->rank != rank) continue;
    token_ids[find_next_index(index)] = kRemovedTokenId;
    token_ids[index] = merge->merged_token_id;
    push_candidate(index);
    if (index == 0) continue;
    for (--index; token_ids[index] == kRemovedTokenId;) --index;
    push_candidate(index);
  }
  std::ranges::remove_copy(token_ids, std::back_inserter(ids), kRemovedTokenId);
}

std::string encode_byte_level(std::string_view bytes) {
  std::string characters;
  for (const char byte : bytes) append_code_point(characters, get_byte_alphabet()[static_cast<uint8_t>(byte)]);
  return characters;
}

std::string decode_byte_level(std::string_view characters) {
  std::string bytes;
  for (const char32_t character : decode_utf8(characters))
    bytes += static_cast<char>(get_byte_alphabet().find(character));
  return bytes;
}

}  // namespace xmutest
