#pragma once

#include <unordered_map>
#include <vector>

#include "xmutest/data/explanation.h"
#include "xmutest/data/label_alignment.h"
#include "xmutest/data/post.h"

namespace xmutest {

/// Removes the blank posts from `corpus` and logs their count.
void drop_blank_posts(Corpus& corpus);

/// Throws if the file has neither rationales nor word scores.
ExplanationFile read_word_explanations(const std::string& path, const std::string& encoding);

/// Returns the record in `file` for each post of `gold`, matched by `RecordMatcher`. Throws if one is missing,
/// duplicated, or has another text or word count. A record with only scores gets its top-k words (Eq. 4) as its
/// rationale. With `allow_missing`, a post without a record gets one with an empty id.
std::vector<Explanation> match_explanations(const Corpus& gold, ExplanationFile file, bool allow_missing = false);

}  // namespace xmutest
