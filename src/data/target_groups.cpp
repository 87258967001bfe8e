#include "xmutest/data/target_groups.h"

#include <map>
#include <set>

#include "literal.h"
#include "xmutest/text/unicode.h"
#include "xmutest/text/words.h"

namespace xmutest {

std::vector<std::string> parse_target_groups(std::string_view cell) {
  constexpr int kMinVoteCount = 2;
  std::map<std::string, int> vote_counts;
  const auto add_annotator_votes = [&](const Literal& names) {
    for (const Literal& name : names.items) ++vote_counts[name.text];
  };
  if (const auto list = parse_list(trim(cell)); !list) {
    for (const std::string_view name : split_at(cell, ",;")) vote_counts[std::string(trim(name))] = kMinVoteCount;
  } else if (const Literal* annotators = list->find("target")) {
    for (const Literal& names : annotators->items) add_annotator_votes(names);
  } else {
    for (const Literal& item : list->items) {
      if (!item.is_list()) vote_counts[item.text] = kMinVoteCount;
      add_annotator_votes(item.find("target") != nullptr ? *item.find("target") : item);
    }
  }
  static const std::set<std::string> kIgnoredGroupNames{"", "none", "other", "nan", "n/a", "null"};
  std::vector<std::string> groups;
  for (const auto& [name, count] : vote_counts) {
    if (count >= kMinVoteCount && !kIgnoredGroupNames.contains(normalize_casefold(name))) groups.push_back(name);
  }
  return groups;
}

}  // namespace xmutest
