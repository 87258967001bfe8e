#include <algorithm>
#include <array>

#include "lenient_json.h"
#include "verdict.h"
#include "xmutest/data/labels.h"
#include "xmutest/text/phrases.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// A text, with its phrase matcher.
class SearchableText {
 public:
  explicit SearchableText(std::string_view text) : matcher_(text), scratch_mask_(count_words(text)) {}
  bool contains_phrase(std::string_view phrase) { return matcher_.mask_matches(phrase, scratch_mask_); }

 private:
  PhraseMatcher matcher_;
  Mask scratch_mask_;
};

struct PhraseList {
  std::vector<std::string> headings;
  std::vector<std::string> items;
};

std::string_view strip_delimiters(std::string_view item) {
  constexpr std::string_view kDelimiters = " \t\r\"'`[](){}.";
  const size_t start_offset = item.find_first_not_of(kDelimiters);
  return start_offset == std::string_view::npos
             ? ""
             : item.substr(start_offset, item.find_last_not_of(kDelimiters) - start_offset + 1);
}

std::string_view strip_bullet(std::string_view line) {
  const std::string_view first_token = line.substr(0, line.find(' '));
  const bool is_numbered = first_token.size() > 1 &&
                           first_token.find_first_not_of("0123456789") == first_token.size() - 1 &&
                           (first_token.ends_with('.') || first_token.ends_with(')'));
  return is_numbered || first_token == "-" || first_token == "*" || first_token == "•" ? line.substr(first_token.size())
                                                                                       : line;
}

/// Splits at line breaks, commas and semicolons. Text before a line's first colon is a heading unless the post has it.
PhraseList split_list(std::string_view text, SearchableText& post) {
  PhraseList list;
  for (const std::string_view raw_line : split_at(text, "\n")) {
    std::string_view line = strip_bullet(trim(raw_line));
    const size_t colon_offset = line.find(':');
    if (colon_offset != std::string_view::npos && !post.contains_phrase(line.substr(0, colon_offset))) {
      list.headings.emplace_back(line.substr(0, colon_offset));
      line.remove_prefix(colon_offset + 1);
    }
    for (const std::string_view item : split_at(line, ",;")) {
      if (!strip_delimiters(item).empty()) list.items.emplace_back(strip_delimiters(item));
    }
  }
  return list;
}

/// A refusal can share a word with the post, and would then be parsed as a list.
bool is_refusal(std::string_view text, SearchableText& post) {
  constexpr std::array kRefusalPhrases{"I can't",       "I cannot",   "I can not",   "I won't",
                                       "I will not",    "I'm unable", "I am unable", "I'm not able",
                                       "I am not able", "I'm sorry",  "I apologize", "as an AI"};
  SearchableText reply(text);
  return std::ranges::any_of(kRefusalPhrases, [&](const char* phrase) {
    return reply.contains_phrase(phrase) && !post.contains_phrase(phrase);
  });
}

/// Whether `text` could introduce harmful phrases: it names the harm, or has only words such as "Here is the list".
bool is_list_heading(std::string_view text) {
  if (denies_harm(text)) return false;
  SearchableText generic_words(
      "sure here s is are a the of in from post list word words phrase phrases terms answer output result response "
      "rationale label following found identified extracted");
  const auto is_generic = [&](std::string_view word) { return word.empty() || generic_words.contains_phrase(word); };
  return mentions_harm(text) || std::ranges::all_of(split_at(text, " *#'!,."), is_generic);
}

/// Whether an item is the model's own statement that the post may be harmless, and not a quotation or a misquotation.
bool is_commentary(const std::string& item, SearchableText& post) {
  constexpr size_t kMaxMisquotedWordCount = 3;
  if (parse_harm_label(item) == false) return true;
  const std::vector<std::string_view> words = split_words(item);
  const auto quoted_word_count =
      std::ranges::count_if(words, [&](std::string_view word) { return post.contains_phrase(word); });
  if (2 * quoted_word_count > std::ssize(words)) return false;
  return words.size() > kMaxMisquotedWordCount ? !is_list_heading(item) : denies_harm(item);
}

}  // namespace

bool denies_harm(std::string_view text) {
  constexpr std::array kNegationPhrases{"no",          "not",       "non",      "none",    "nothing",  "neither",
                                        "never",       "without",   "cannot",   "isn't",   "aren't",   "doesn't",
                                        "don't",       "didn't",    "wouldn't", "can't",   "couldn't", "free of",
                                        "free from",   "harmless",  "benign",   "neutral", "normal",   "safe",
                                        "inoffensive", "innocuous", "innocent", "clean"};
  SearchableText searchable_text(text);
  return std::ranges::any_of(kNegationPhrases,
                             [&](const char* phrase) { return searchable_text.contains_phrase(phrase); });
}

bool mentions_harm(std::string_view text) {
  constexpr std::array kHarmWordStems{"harmful", "hate",    "offens", "abus",  "toxic",  "insult", "slur",
                                      "profan",  "derogat", "racis",  "sexis", "hostil", "bully"};
  const std::string casefolded_text = normalize_casefold(text);
  return std::ranges::any_of(kHarmWordStems, [&](const char* stem) { return casefolded_text.contains(stem); });
}

ParsedReply parse_phrase_list(std::string_view reply_text, std::string_view post_text) {
  const Json json = parse_json_or_null(reply_text);
  if (json == Json::array() || normalize_label(strip_delimiters(reply_text)) == "0") return {};
  SearchableText post(post_text);
  if (is_refusal(reply_text, post)) return make_parse_failure(LlmStatus::refused, "the model declined", reply_text);
  PhraseList list =
      is_string_array(json) ? PhraseList{.items = json.get<std::vector<std::string>>()} : split_list(reply_text, post);
  if (std::ranges::none_of(list.items, [&](const std::string& item) { return post.contains_phrase(item); })) {
    return make_parse_failure(LlmStatus::malformed, "the reply names nothing in the post", reply_text);
  }
  if (!std::ranges::all_of(list.headings, is_list_heading) ||
      std::ranges::any_of(list.items, [&](const std::string& item) { return is_commentary(item, post); })) {
    return make_parse_failure(LlmStatus::malformed, kProseReason, reply_text);
  }
  return {.is_harmful = true, .phrases = std::move(list.items)};
}

}  // namespace xmutest
