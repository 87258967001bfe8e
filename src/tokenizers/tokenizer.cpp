#include "xmutest/tokenizers/tokenizer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "added_tokens.h"
#include "tokenizer_files.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/log.h"

namespace xmutest {

bool is_valid_prompt_template(const std::string& prompt_template) {
  return std::ranges::count(split_at(prompt_template, " "), kPostPlaceholder) == 1 &&
         prompt_template.find(kPostPlaceholder) == prompt_template.rfind(kPostPlaceholder);
}

std::span<const char* const> Tokenizer::get_file_names() {
  static constexpr std::array kFileNames{kTokenizerJsonFile, kVocabFile,           kSentencePieceModelFile,
                                         kAlbertModelFile,   kTokenizerConfigFile, kSpecialTokensMapFile,
                                         kAddedTokensFile};
  return kFileNames;
}

Tokenizer Tokenizer::load(const fs::path& directory) {
  Files files;
  for (const char* name : get_file_names()) {
    if (fs::exists(directory / name)) files[name] = read_file(directory / name);
  }
  return {std::move(files), directory};
}

Tokenizer Tokenizer::load_for_embeddings(const fs::path& directory, EmbeddingTable embedding_table) {
  Tokenizer tokenizer = load(directory);
  if (tokenizer.size() > embedding_table.row_count) {
    throw UserError(
        "{} has {} tokens, but the model has only {} embeddings. Use the tokenizer that it was trained with.",
        tokenizer.subword_model_.path.string(), tokenizer.size(), embedding_table.row_count);
  }
  if (tokenizer.subword_model_.path.filename() == kVocabFile) tokenizer.check_truncation(embedding_table);
  std::erase_if(tokenizer.subword_model_.added_tokens,
                [&](const AddedToken& token) { return static_cast<size_t>(token.id) >= embedding_table.row_count; });
  return tokenizer;
}

// `vocab.txt` is the only format that still parses when truncated. Some published models have one symptom of
// truncation, such as 30,521 entries for 50,000 rows or 31,102 for 32,102, so two are required if `may_be_padded` is
// set.
void Tokenizer::check_truncation(EmbeddingTable embedding_table) const {
  const size_t row_count = embedding_table.row_count;
  const auto is_appended = [&](const AddedToken& token) { return std::cmp_greater_equal(token.id, size()); };
  const size_t token_count =
      size() + static_cast<size_t>(std::ranges::count_if(subword_model_.added_tokens, is_appended));
  const bool has_unused_rows = token_count < row_count;
  const bool ends_mid_line = !files_.at(kVocabFile).ends_with('\n');
  const bool has_large_gap = 10 * token_count < 9 * row_count;
  const int symptom_count = int{ends_mid_line} + int{has_large_gap} + int{row_count % 8 != 0};
  const std::string count_summary = fmt::format("it has {} tokens{}, and the model has {} embeddings", token_count,
                                                ends_mid_line ? " and no final newline" : "", row_count);
  if (embedding_table.may_be_padded ? has_unused_rows && symptom_count >= 2 : has_unused_rows || ends_mid_line) {
    throw UserError("{} is truncated: {}. Download or copy it again.{}", subword_model_.path.string(), count_summary,
                    embedding_table.may_be_padded ? " If it is complete, save the tokenizer as tokenizer.json." : "");
  }
  if (has_large_gap) log_warning("{} may be truncated: {}.", subword_model_.path.string(), count_summary);
}

Tokenizer::Tokenizer(Files files, const fs::path& directory)
    : files_(std::move(files)), subword_model_(read_subword_model(files_, directory)) {}

void Tokenizer::save(const fs::path& directory) const {
  for (const auto& [name, content] : files_) write_file(directory / name, content);
}

void Tokenizer::encode_segment(std::string_view text, Boundary boundary, bool strip_space, TokenIds& ids) const {
  using enum SubwordModel::SegmentPrefix;
  const bool has_space = boundary == Boundary::space || boundary == Boundary::added_token_and_space;
  if (text.empty() && (strip_space || !has_space)) return;
  std::string segment;
  if (subword_model_.spacing == SubwordModel::Spacing::none) {
    if (text.empty() && subword_model_.space_token_id) ids.push_back(*subword_model_.space_token_id);
  } else if (boundary == Boundary::start) {
    segment = subword_model_.spacing == SubwordModel::Spacing::before_each ? " " : "";
  } else if (boundary == Boundary::added_token) {
    segment = subword_model_.segment_prefix == never ? "" : " ";
  } else {
    segment = boundary == Boundary::added_token_and_space && subword_model_.segment_prefix == always ? "  " : " ";
  }
  subword_model_.tokenize_word(segment.append(text), ids);
}

// As in `tokenizers`, the added tokens split the text into segments, which are tokenized separately.
const Tokenizer::EncodedWord& Tokenizer::encode_word(std::string_view word, Boundary boundary) {
  constexpr size_t kMaxCacheSize = 100'000;
  std::string cache_key(word);
  cache_key += static_cast<char>(boundary);
  if (const auto it = word_cache_.find(cache_key); it != word_cache_.end()) return it->second;
  if (word_cache_.size() >= kMaxCacheSize) word_cache_.clear();

  const std::string text = normalize_nfc(word);
  EncodedWord encoded_word;
  for (size_t start = 0; start < text.size();) {
    const auto [offset, token] = find_added_token(subword_model_.added_tokens, text, start);
    encode_segment(std::string_view(text).substr(start, offset - start), boundary, token != nullptr && token->lstrip,
                   encoded_word.ids);
    if (token == nullptr) break;
    encoded_word.ids.push_back(token->id);
    start = offset + token->content.size();
    boundary = Boundary::added_token;
    if (start == text.size()) encoded_word.next_boundary = token->rstrip ? boundary : Boundary::added_token_and_space;
  }
  return word_cache_.emplace(std::move(cache_key), std::move(encoded_word)).first->second;
}

TokenIds Tokenizer::apply_prompt_template(const std::string& prompt_template) {
  const size_t placeholder_offset = prompt_template.find(kPostPlaceholder);
  TokenIds shared_prefix_ids = std::exchange(subword_model_.prefix_ids, {});
  if (placeholder_offset > 0) {
    const EncodedWord& encoded_prefix = encode_word(prompt_template.substr(0, placeholder_offset - 1), Boundary::start);
    shared_prefix_ids.append_range(encoded_prefix.ids);
    first_boundary_ = encoded_prefix.next_boundary;
  }
  TokenIds prompt_suffix_ids;
  subword_model_.tokenize_word(normalize_nfc(prompt_template.substr(placeholder_offset + kPostPlaceholder.size())),
                               prompt_suffix_ids);
  subword_model_.suffix_ids.insert(subword_model_.suffix_ids.begin(), prompt_suffix_ids.begin(),
                                   prompt_suffix_ids.end());
  // The classification head needs at least one token in each window, even for an empty post.
  if (subword_model_.suffix_ids.empty() && !shared_prefix_ids.empty()) {
    subword_model_.prefix_ids = {shared_prefix_ids.back()};
    shared_prefix_ids.pop_back();
  }
  return shared_prefix_ids;
}

std::vector<Window> Tokenizer::encode(std::span<const Word> words, size_t max_tokens) {
  // Replaces a masked word if the vocabulary has no mask token.
  constexpr std::string_view kMaskFallback = "...";
  Window& sequence = sequence_buffer_;
  sequence.ids.clear();
  sequence.word_ids.clear();
  Boundary boundary = first_boundary_;
  for (size_t index = 0; index < words.size(); ++index) {
    if (words[index].is_masked && subword_model_.mask_token_id) {
      sequence.ids.push_back(*subword_model_.mask_token_id);
      boundary = Boundary::space;
    } else {
      const EncodedWord& encoded_word =
          encode_word(words[index].is_masked ? kMaskFallback : words[index].text, boundary);
      sequence.ids.append_range(encoded_word.ids);
      boundary = encoded_word.next_boundary;
    }
    sequence.word_ids.resize(sequence.ids.size(), static_cast<int32_t>(index));
  }
  if (sequence.ids.empty() && count_special_tokens() == 0)
    sequence.ids = encode_word(kMaskFallback, first_boundary_).ids;
  sequence.word_ids.resize(sequence.ids.size(), Window::kNoWord);

  // The windows have equal length and are evenly spaced, so that the last one is not shorter than the others.
  const auto token_count = std::ssize(sequence.ids);
  const auto window_length = std::min(token_count, static_cast<ptrdiff_t>(max_tokens - count_special_tokens()));
  const ptrdiff_t stride = window_length - window_length / 8;
  const ptrdiff_t step_count = token_count == window_length ? 0 : (token_count - window_length + stride - 1) / stride;
  std::vector<Window> windows(static_cast<size_t>(step_count) + 1);
  for (ptrdiff_t window_index = 0; Window& window : windows) {
    const ptrdiff_t begin = step_count == 0 ? 0 : (token_count - window_length) * window_index++ / step_count;
    window.ids.reserve(static_cast<size_t>(window_length) + count_special_tokens());
    window.ids = subword_model_.prefix_ids;
    std::copy_n(sequence.ids.begin() + begin, window_length, std::back_inserter(window.ids));
    std::ranges::copy(subword_model_.suffix_ids, std::back_inserter(window.ids));
    window.word_ids.assign(window.ids.size(), Window::kNoWord);
    std::copy_n(sequence.word_ids.begin() + begin, window_length,
                window.word_ids.begin() + std::ssize(subword_model_.prefix_ids));
  }
  return windows;
}

}  // namespace xmutest
