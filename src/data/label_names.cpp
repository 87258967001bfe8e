#include "xmutest/data/label_names.h"

#include <algorithm>
#include <array>
#include <set>

#include "cells.h"
#include "xmutest/io/table.h"
#include "xmutest/text/unicode.h"
#include "xmutest/text/words.h"

namespace xmutest {
namespace {

using NameSet = std::set<std::string_view>;

// All names are in the form that `normalize_column_name` returns.
const NameSet kHarmfulNames{"abuse",      "abusive",    "aggression",    "aggressive", "bully",
                            "bullying",   "cyberbully", "cyberbullying", "defamation", "fake",
                            "harassment", "harm",       "harmful",       "hate",       "hateful",
                            "hatespeech", "hof",        "homophobic",    "hostile",    "hs",
                            "insult",     "insulting",  "misogynistic",  "misogynous", "misogyny",
                            "obscene",    "off",        "offense",       "offensive",  "offensivelanguage",
                            "profane",    "profanity",  "racism",        "racist",     "sexism",
                            "sexist",     "threat",     "toxic",         "toxicity",   "vulgar"};
const NameSet kBenignNames{"benign", "clean",  "harmless", "inoffensive", "neither", "neutral",
                           "none",   "normal", "not",      "ok",          "safe"};
const NameSet kNegations{"no", "non", "not"};

std::vector<std::string> split_name(std::string_view name) {
  const std::string casefolded_name = normalize_casefold(name);
  std::vector<std::string> parts;
  for (const std::string_view part : split_at(casefolded_name, " _-+/&.:()")) {
    if (!part.empty()) parts.emplace_back(part);
  }
  return parts;
}

}  // namespace

std::string normalize_label(std::string_view label) {
  return strip_zero_decimals(normalize_casefold(label));
}

bool is_harmful_name(std::string_view label) {
  return kHarmfulNames.contains(normalize_column_name(label));
}

bool is_benign_name(std::string_view label) {
  const std::string key = normalize_column_name(label);
  return kBenignNames.contains(key) || std::ranges::any_of(kNegations, [&](std::string_view negation) {
           return key.starts_with(negation) && kHarmfulNames.contains(std::string_view(key).substr(negation.size()));
         });
}

bool is_missing_value(std::string_view label) {
  static const NameSet kMissingValues{"",       "nan",   "-nan",  "na",      "n/a",     "n.a.",    "<na>",
                                      "null",   "\\n",   "?",     "#n/a",    "#na",     "#div/0!", "#name?",
                                      "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!",  "#error!"};
  const std::string key = normalize_casefold(label);
  return kMissingValues.contains(key) || key.starts_with("err:5");  // LibreOffice's errors are Err:501 and up.
}

std::optional<bool> parse_yes_no(std::string_view label) {
  const std::string key = normalize_label(label);
  if (key == "1" || key == "true" || key == "yes") return true;
  if (key == "0" || key == "false" || key == "no") return false;
  return std::nullopt;
}

std::optional<double> parse_numeric_label(std::string_view label) {
  if (label.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  const bool is_percentage = label.ends_with('%');
  std::string text(trim(label.substr(0, label.size() - (is_percentage ? 1 : 0))));
  std::ranges::replace(text, ',', '.');
  return parse_number(text).transform([&](double value) { return is_percentage ? value / 100 : value; });
}

std::optional<bool> get_column_polarity(std::string_view column_name) {
  std::string key = normalize_column_name(column_name);
  for (const std::string_view prefix : {"is", "has", "contains", "label"}) {
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  }
  for (const std::string_view suffix : {"label", "flag", "ornot"}) {
    if (key.ends_with(suffix)) key.resize(key.size() - suffix.size());
  }
  if (is_harmful_name(key)) return true;
  if (is_benign_name(key)) return false;
  // A qualified harm, such as `severe_toxic` or `identity_hate`.
  const std::vector<std::string> parts = split_name(column_name);
  const auto is_negation = [](const std::string& part) { return kNegations.contains(part) || part == "counter"; };
  if (!parts.empty() && is_harmful_name(parts.back()) && std::ranges::none_of(parts, is_negation)) return true;
  return std::nullopt;
}

bool contains_label_name(std::string_view label, std::string_view name) {
  const std::vector<std::string> parts = split_name(label);
  const auto match = std::ranges::search(parts, split_name(name));
  return !match.empty() && (match.begin() == parts.begin() || !kNegations.contains(*(match.begin() - 1)));
}

}  // namespace xmutest
