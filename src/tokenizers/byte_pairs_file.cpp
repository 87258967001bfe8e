#include <unicode/regex.h>

#include <memory>

#include "byte_pairs.h"
#include "document.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// Byte-level BPE, as in RoBERTa and Llama 3, or SentencePiece's, as in Llama 2 and Mistral.
class BpeTokenizer {
 public:
  BpeTokenizer(const UnorderedJson& document, std::string source_name) : source_name_(std::move(source_name)) {
    for (const UnorderedJson& step : get_component_steps(document, "normalizer", "normalizers")) read_normalizer(step);
    for (const UnorderedJson& step : get_component_steps(document, "pre_tokenizer", "pretokenizers"))
      read_pre_tokenizer(step);
    if (is_byte_level == uses_metaspace_)
      throw_unsupported_component(source_name_, "BPE that is neither byte-level nor SentencePiece's");
    read_model(document.at("model"));
  }

  void tokenize_word(const std::string& text, TokenIds& ids) const {
    std::vector<icu::UnicodeString> pre_tokens{icu::UnicodeString::fromUTF8(text)};
    for (const auto& pattern : patterns_) pre_tokens = split_isolated(*pattern, pre_tokens);
    for (icu::UnicodeString& pre_token : pre_tokens) {
      std::string bytes;
      if (uses_metaspace_) pre_token.findAndReplace(u" ", u"▁");
      pre_token.toUTF8String(bytes);
      if (!bytes.empty()) model(is_byte_level ? encode_byte_level(bytes) : bytes, ids);
    }
  }

  [[nodiscard]] std::vector<std::string> get_word_start_tokens(size_t vocab_size) const {
    const std::string space_marker = is_byte_level ? encode_byte_level(" ") : "▁";
    std::vector<std::string> word_start_tokens(vocab_size);
    for (const auto& [piece, id] : model.vocabulary) {
      if (!piece.starts_with(space_marker)) continue;
      const std::string piece_suffix = piece.substr(space_marker.size());
      const std::string word = is_byte_level ? decode_byte_level(piece_suffix) : piece_suffix;
      if (is_utf8(word)) word_start_tokens[static_cast<size_t>(id)] = word;
    }
    return word_start_tokens;
  }

  BpeModel model;
  bool is_byte_level = false;
  bool has_prefix_space = false;
  SubwordModel::SegmentPrefix segment_prefix = SubwordModel::SegmentPrefix::if_missing;

 private:
  /// Splits `pre_tokens` before and after each match of `pattern`.
  static std::vector<icu::UnicodeString> split_isolated(const icu::RegexPattern& pattern,
                                                        const std::vector<icu::UnicodeString>& pre_tokens) {
    std::vector<icu::UnicodeString> parts;
    for (const icu::UnicodeString& pre_token : pre_tokens) {
      UErrorCode status = U_ZERO_ERROR;
      const std::unique_ptr<icu::RegexMatcher> matcher(pattern.matcher(pre_token, status));
      int32_t start = 0;
      const auto split_until = [&](int32_t end) {
        if (end > start) parts.emplace_back(pre_token, start, end - start);
        start = end;
      };
      while (matcher->find() != 0) {
        split_until(matcher->start(status));
        split_until(matcher->end(status));
      }
      split_until(pre_token.length());
    }
    return parts;
  }

  void add_pattern(const std::string& pattern) {
    UErrorCode status = U_ZERO_ERROR;
    patterns_.emplace_back(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status));
    if (U_FAILURE(status) != 0) throw_unsupported_component(source_name_, "the pattern " + quote(pattern));
  }

  void read_normalizer(const UnorderedJson& step) {
    const std::string type = step.at("type");
    if (type == "Prepend" && step.at("prepend") == "▁") {
      has_prefix_space = true;
      segment_prefix = SubwordModel::SegmentPrefix::always;
    } else if (type == "Replace" && step.at("pattern").value("String", "") == " " && step.at("content") == "▁") {
      uses_metaspace_ = true;
    } else if (type != "NFC") {
      throw_unsupported_component(source_name_, "for BPE, the normalizer " + quote(type));
    }
  }

  void read_pre_tokenizer(const UnorderedJson& step) {
    const std::string type = step.at("type");
    if (type == "ByteLevel") {
      is_byte_level = true;
      has_prefix_space = step.value("add_prefix_space", true);
      if (step.value("use_regex", true))
        add_pattern(R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)");
    } else if (type == "Digits") {
      add_pattern(step.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split" && step.at("behavior") == "Isolated" && step.at("pattern").contains("Regex")) {
      add_pattern(step.at("pattern").at("Regex"));
    } else if (type == "Metaspace" && step.at("replacement") == "▁") {
      uses_metaspace_ = true;
      has_prefix_space = step.value("add_prefix_space", true) && step.value("prepend_scheme", "always") != "never";
      if (step.value("prepend_scheme", "always") == "first") segment_prefix = SubwordModel::SegmentPrefix::never;
      if (step.value("split", true)) add_pattern(" [^ ]*");
    } else {
      throw_unsupported_component(source_name_, "for BPE, the pre-tokenizer " + quote(type));
    }
  }

  void read_model(const UnorderedJson& model_json) {
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      const UnorderedJson affix = model_json.value(key, UnorderedJson());
      if (affix.is_string() && !affix.get<std::string>().empty())
        throw_unsupported_component(source_name_, fmt::format("BPE with a {}", key));
    }
    model_json.at("vocab").get_to(model.vocabulary);
    for (const UnorderedJson& merge : model_json.at("merges")) {
      // Older files have both parts in one string.
      const std::string merge_text = merge.is_string() ? merge : merge.at(0);
      const size_t space_offset = merge_text.find(' ');
      if (!(merge.is_string() ? model.add_merge(merge_text.substr(0, space_offset), merge_text.substr(space_offset + 1))
                              : model.add_merge(merge_text, merge.at(1)))) {
        throw UserError("{} is damaged: the merge {} is not in its vocabulary. Download or copy it again.",
                        source_name_, quote(merge.dump()));
      }
    }
    if (const UnorderedJson unk_token = model_json.value("unk_token", UnorderedJson()); unk_token.is_string())
      model.unk_token_id = model_json.at("vocab").at(unk_token.get<std::string>()).get<TokenId>();
    model.fuse_unknown = model_json.value("fuse_unk", false);
    model.byte_fallback = model_json.value("byte_fallback", false);
    model.ignore_merges = model_json.value("ignore_merges", false);
  }

  std::string source_name_;
  bool uses_metaspace_ = false;
  std::vector<std::unique_ptr<icu::RegexPattern>> patterns_;
};

void read_post_processor(const UnorderedJson& processor, SubwordModel& subword_model, const std::string& source_name) {
  const std::string type = processor.at("type");
  if (type == "RobertaProcessing") {
    subword_model.prefix_ids = {processor.at("cls").at(1).get<TokenId>()};
    subword_model.suffix_ids = {processor.at("sep").at(1).get<TokenId>()};
  } else if (type == "TemplateProcessing") {
    for (TokenIds* target_ids = &subword_model.prefix_ids; const UnorderedJson& item : processor.at("single")) {
      if (item.contains("Sequence")) {
        target_ids = &subword_model.suffix_ids;
        continue;
      }
      const std::string token = item.at("SpecialToken").at("id");
      for (const UnorderedJson& id : processor.at("special_tokens").at(token).at("ids")) target_ids->push_back(id);
    }
  } else if (type != "ByteLevel") {
    throw_unsupported_component(source_name, "the post-processor " + quote(type));
  }
}

}  // namespace

SubwordModel read_bpe_model(const UnorderedJson& document, std::optional<bool> add_prefix_space,
                            const std::string& source_name) {
  const auto tokenizer = std::make_shared<const BpeTokenizer>(document, source_name);
  const bool has_prefix_space =
      tokenizer->is_byte_level ? add_prefix_space.value_or(tokenizer->has_prefix_space) : tokenizer->has_prefix_space;
  SubwordModel subword_model{
      .tokenize_word = [tokenizer](const std::string& text, TokenIds& ids) { tokenizer->tokenize_word(text, ids); },
      .spacing = has_prefix_space ? SubwordModel::Spacing::before_each : SubwordModel::Spacing::between,
      .segment_prefix = has_prefix_space ? tokenizer->segment_prefix : SubwordModel::SegmentPrefix::never,
      .unk_token_id = tokenizer->model.unk_token_id.value_or(-1)};
  for (const UnorderedJson& step : get_component_steps(document, "post_processor", "processors"))
    read_post_processor(step, subword_model, source_name);
  for (const auto& [piece, id] : tokenizer->model.vocabulary) subword_model.extend_vocab_size(id);
  subword_model.get_word_start_tokens = [tokenizer, vocab_size = subword_model.vocab_size] {
    return tokenizer->get_word_start_tokens(vocab_size);
  };
  return subword_model;
}

}  // namespace xmutest
