#include "rationales.h"

#include <algorithm>
#include <array>
#include <set>

#include "cells.h"
#include "inline_marks.h"
#include "literal.h"
#include "spans.h"
#include "xmutest/text/phrases.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

using Numbers = std::vector<double>;

bool is_binary(const Numbers& numbers) {
  return std::ranges::all_of(numbers, [](double x) { return x == 0 || x == 1; });
}

void add_error(ParsedRationales& result, std::string message) {
  result.masks.emplace_back();
  result.errors.push_back(std::move(message));
}

void add_mask(const Numbers& numbers, size_t word_count, ParsedRationales& result) {
  if (numbers.empty() || numbers.size() == word_count) {
    result.masks.emplace_back(numbers.begin(), numbers.end());
  } else {
    add_error(result, fmt::format("the rationale has {} values, but the post has {} words, counted at spaces",
                                  numbers.size(), word_count));
  }
}

void add_spans(const std::vector<TextSpan>& spans, std::string_view post_text, ParsedRationales& result) {
  auto mask = convert_spans_to_mask(spans, post_text);
  if (!mask) return add_error(result, std::move(mask.error()));
  result.masks.push_back(*std::move(mask));
}

/// Splits `phrase` at any of `separators` and at the commas and semicolons of Arabic and East Asian text.
std::vector<std::string> split_phrase(std::string_view phrase, std::string_view separators) {
  constexpr std::array<std::string_view, 5> kWideSeparators{"\u060C", "\u061B", "\u3001", "\uFF0C", "\uFF1B"};
  std::vector<std::string> parts(1);
  while (!phrase.empty()) {
    const auto* wide_separator =
        std::ranges::find_if(kWideSeparators, [&](auto separator) { return phrase.starts_with(separator); });
    if (wide_separator != kWideSeparators.end() || separators.contains(phrase.front())) {
      parts.emplace_back();
    } else {
      parts.back() += phrase.front();
    }
    phrase.remove_prefix(wide_separator != kWideSeparators.end() ? wide_separator->size() : 1);
  }
  return parts;
}

/// A phrase that is not in the post is split at `fallback_separators`, if there are any, and its parts are matched.
void add_phrases(const std::vector<std::string_view>& phrases, std::string_view fallback_separators,
                 std::string_view post_text, ParsedRationales& result) {
  const PhraseMatcher matcher(post_text);
  Mask& mask = result.masks.emplace_back(count_words(post_text));
  std::set<std::string, std::less<>> seen_phrases{""};
  const auto is_missing_phrase = [&](std::string_view phrase) {
    return seen_phrases.emplace(phrase).second && !matcher.mask_matches(phrase, mask);
  };
  for (const std::string_view raw_phrase : phrases) {
    const std::string_view phrase = trim(raw_phrase);
    if (!is_missing_phrase(phrase)) continue;
    const auto parts =
        fallback_separators.empty() ? std::vector<std::string>() : split_phrase(phrase, fallback_separators);
    if (parts.size() <= 1) result.missing_phrases.emplace_back(phrase);
    for (const std::string& part : parts) {
      if (is_missing_phrase(trim(part))) result.missing_phrases.emplace_back(trim(part));
    }
  }
  if (count_nonzero(mask) == 0) mask.clear();
}

/// Returns false unless `cell` is a copy of the post with markers.
bool add_inline_marks(std::string_view cell, std::string_view post_text, ParsedRationales& result) {
  auto inline_marks =
      cell.find_first_of("[]{}<>()*") == std::string_view::npos ? std::nullopt : parse_inline_marks(cell, post_text);
  if (!inline_marks || !inline_marks->has_markers) return false;
  if (inline_marks->is_balanced) {
    result.masks.push_back(std::move(inline_marks->mask));
  } else {
    add_error(result, fmt::format("the rationale {} has an unmatched bracket; expected pairs, as in 'you [clown]'",
                                  quote(cell)));
  }
  return true;
}

/// Parses [8, 14], (20, 25, "insult") or {"start": 30, "end": 35, "text": "clown"}.
std::optional<TextSpan> extract_span(const Literal& item) {
  if (item.items.size() < 2) return std::nullopt;
  const bool has_keys = !item.items[0].key.empty();
  const Literal* start_item = has_keys ? item.find("start") : item.items.data();
  const Literal* end_item = has_keys ? item.find("end") : &item.items[1];
  if (start_item == nullptr || end_item == nullptr ||
      (!has_keys && item.items.size() > 2 && parse_number(item.items[2].text)))
    return std::nullopt;
  const auto start = parse_number(start_item->text);
  const auto end = parse_number(end_item->text);
  if (!start || !end) return std::nullopt;
  TextSpan span{.start = *start, .end = *end};
  if (const Literal* text = item.find("text"); text != nullptr && text->kind == Literal::Kind::quoted) {
    span.text = text->text;
  }
  return span;
}

/// Parses a list of spans, or one span with keys. The result points into `list`.
std::optional<std::vector<TextSpan>> extract_spans(const Literal& list) {
  std::vector<TextSpan> spans;
  for (const Literal& item : list.find("start") != nullptr ? std::span(&list, 1) : std::span(list.items)) {
    const auto span = extract_span(item);
    if (!span) return std::nullopt;
    spans.push_back(*span);
  }
  return spans;
}

/// Parses ranges such as "8-14; 20-25".
std::optional<std::vector<TextSpan>> parse_ranges(std::string_view cell) {
  std::vector<TextSpan> spans;
  for (const std::string_view range : split_at(cell, ";,")) {
    const auto bounds = split_at(range, "-:");
    const auto start = parse_number(trim(bounds.front()));
    const auto end = parse_number(trim(bounds.back()));
    if (bounds.size() != 2 || !start || !end) return std::nullopt;
    spans.emplace_back(*start, *end);
  }
  return spans;
}

/// Adds one mask per annotator, as in HateXplain. [[0, 1]] is a span, unless `word_count` is 2.
bool add_nested_masks(const Literal& list, size_t word_count, ParsedRationales& result) {
  std::vector<Numbers> masks;
  for (const Literal& item : list.items) {
    auto numbers = extract_numbers(item);
    if (!numbers || !is_binary(*numbers)) return false;
    masks.push_back(*std::move(numbers));
  }
  if (masks.empty() || (word_count != 2 && masks.size() == 1 && masks[0] == Numbers{0, 1})) return false;
  for (const Numbers& mask : masks) add_mask(mask, word_count, result);
  return true;
}

/// Whether `cell` starts like a list of numbers, strings or spans, so that it is not a phrase.
bool has_list_prefix(std::string_view cell) {
  const size_t first_item_offset = cell.find_first_not_of("[ ");
  if (first_item_offset == std::string_view::npos) return false;
  return cell.substr(first_item_offset).starts_with("array([") ||
         (cell.starts_with('[') && std::string_view("0123456789'\"({").contains(cell[first_item_offset]));
}

/// `cell` is the row's mask if `marked_words` is unedited, and otherwise a list of phrases that the user
/// typed.
ParsedRationales read_marked_words(std::string_view cell, std::string_view post_text) {
  if (cell.empty()) return {.masks = {Mask()}};
  if (auto mask = parse_mask(cell); cell.starts_with('[') && mask && mask->size() == count_words(post_text)) {
    return {.masks = {*std::move(mask)}};
  }
  ParsedRationales result;
  add_phrases(split_at(cell, ";"), ",|\r\n ", post_text, result);
  return result;
}

}  // namespace

RationaleReader::RationaleReader(RationaleFormat format, std::string_view column_name)
    : format_(format),
      has_offsets_name_(normalize_column_name(column_name).ends_with("spans") ||
                        normalize_column_name(column_name).ends_with("offsets")),
      is_marked_words_column_(normalize_column_name(column_name).ends_with("markedwords")) {}

void RationaleReader::read_numbers(const Numbers& numbers, std::string_view cell, std::string_view post_text,
                                   ParsedRationales& result) {
  const size_t word_count = count_words(post_text);
  const bool is_automatic = format_ == RationaleFormat::automatic;
  const bool is_increasing = std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
  // Consecutive numbers that exceed `word_count` can only be character offsets.
  if (is_automatic && is_increasing && numbers.size() > 2 && numbers[1] == numbers[0] + 1 &&
      numbers.back() > static_cast<double>(word_count)) {
    format_ = RationaleFormat::offsets;
  }
  const bool is_span_pair = numbers.size() == 2 && numbers[1] > numbers[0] + 1;
  if (format_ == RationaleFormat::offsets || (is_automatic && has_offsets_name_ && is_increasing && !is_span_pair)) {
    std::vector<TextSpan> spans;
    for (const double offset : numbers) spans.emplace_back(offset, offset + 1);
    add_spans(spans, post_text, result);
  } else if (format_ == RationaleFormat::spans && numbers.size() == 2) {
    add_spans({{numbers[0], numbers[1]}}, post_text, result);
  } else if (format_ != RationaleFormat::spans && is_binary(numbers)) {
    add_mask(numbers, word_count, result);
  } else {
    add_error(result, fmt::format("the rationale {} is not a list of zeros and ones; if it counts characters, pass "
                                  "--rationale-format offsets or spans",
                                  quote(cell)));
  }
}

ParsedRationales RationaleReader::read_cell(std::string_view cell, std::string_view post_text) {
  ParsedRationales result;
  cell = trim(cell);
  if (is_marked_words_column_) return read_marked_words(cell, post_text);
  const auto allows_format = [&](RationaleFormat format) {
    return format_ == format || format_ == RationaleFormat::automatic;
  };
  const auto numbers = cell.ends_with('%') ? std::nullopt : parse_numbers(cell);
  // A single number is a phrase from the post, except that 0 means no rationale.
  const bool is_single_number = numbers && numbers->size() == 1 && parse_number(cell) &&
                                allows_format(RationaleFormat::phrases) &&
                                (!is_binary(*numbers) || count_words(post_text) != 1);
  if (numbers && (numbers->empty() || (is_single_number && numbers->front() == 0))) return {.masks = {Mask()}};
  if (numbers && format_ != RationaleFormat::phrases && (!is_single_number || numbers->front() == 1)) {
    read_numbers(*numbers, cell, post_text, result);
    return result;
  }
  const auto list = parse_list(cell);
  if (list && allows_format(RationaleFormat::mask) && add_nested_masks(*list, count_words(post_text), result))
    return result;
  if (const auto spans = list ? extract_spans(*list) : parse_ranges(cell);
      spans && allows_format(RationaleFormat::spans)) {
    add_spans(*spans, post_text, result);
    return result;
  }
  const auto is_quoted = [](const Literal& item) { return item.kind == Literal::Kind::quoted; };
  const bool is_automatic = format_ == RationaleFormat::automatic;
  if (allows_format(RationaleFormat::phrases) && list && std::ranges::all_of(list->items, is_quoted)) {
    std::vector<std::string_view> phrases;
    for (const Literal& item : list->items) phrases.emplace_back(item.text);
    add_phrases(phrases, "", post_text, result);
  } else if (allows_format(RationaleFormat::phrases) && add_inline_marks(cell, post_text, result)) {
    return result;
  } else if (format_ == RationaleFormat::phrases || (is_automatic && !has_list_prefix(cell))) {
    add_phrases(split_at(cell, ";"), ",|\r\n", post_text, result);
  } else {
    add_error(result, fmt::format("the rationale {} is not in a form such as [0, 0, 1], [[8, 13]] or ['a clown'] that "
                                  "--rationale-format allows",
                                  quote(cell)));
  }
  return result;
}

void combine_annotations(Post& post_text, ReadOptions::CombineMode combine_mode) {
  if (post_text.annotator_masks.size() <= 1) {
    if (!post_text.annotator_masks.empty()) post_text.rationale = std::move(post_text.annotator_masks.front());
    post_text.annotator_masks.clear();
    return;
  }
  std::vector<int> vote_counts;
  int annotator_count = 0;
  for (const Mask& mask : post_text.annotator_masks) {
    if (mask.empty()) continue;
    ++annotator_count;
    vote_counts.resize(mask.size());
    for (size_t word_index = 0; word_index < mask.size(); ++word_index) vote_counts[word_index] += mask[word_index];
  }
  const int min_vote_count = combine_mode == ReadOptions::CombineMode::any        ? 1
                             : combine_mode == ReadOptions::CombineMode::majority ? annotator_count / 2 + 1
                                                                                  : (annotator_count + 1) / 2;
  for (const int count : vote_counts) {
    post_text.rationale.push_back(count >= min_vote_count ? 1 : 0);
    if (combine_mode == ReadOptions::CombineMode::mean)
      post_text.soft_labels.push_back(static_cast<float>(count) / static_cast<float>(annotator_count));
  }
}

}  // namespace xmutest
