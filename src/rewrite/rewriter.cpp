#include "xmutest/rewrite/rewriter.h"

#include "hypotheses.h"

namespace xmutest {
namespace {

/// Masks each rationale, or only its words of positive score if `positive_only`. Each beam has one hypothesis, which
/// deletes those words.
std::vector<Beam> make_deletion_beams(std::span<const Explanation> records, bool positive_only) {
  std::vector<Beam> beams;
  for (size_t post_index = 0; post_index < records.size(); ++post_index) {
    const Explanation& record = records[post_index];
    Mask mask = record.rationale;
    for (size_t word_index = 0; positive_only && word_index < mask.size(); ++word_index) {
      if (record.scores[word_index] <= 0) mask[word_index] = 0;
    }
    if (record.text && count_nonzero(mask) > 0)
      beams.push_back(
          {.post_index = post_index, .masked_text = MaskedText(*record.text, mask), .hypotheses = {Hypothesis()}});
  }
  return beams;
}

/// HCDIR's Algorithm 1: one pass with all slots masked; hypothesis n takes the nth candidate for every slot.
void fill_slots_in_single_pass(std::span<Beam> beams, MaskedLanguageModel& masked_lm, size_t candidate_count) {
  std::vector<MaskedLanguageModel::MaskedInput> masked_inputs;
  for (const Beam& beam : beams) {
    for (size_t slot = 0; slot < beam.masked_text.size(); ++slot) {
      if (beam.masked_text.can_fill(slot)) masked_inputs.push_back(beam.masked_text.make_masked_input({}, slot));
    }
  }
  const auto token_candidates = masked_lm.fill_mask(masked_inputs, candidate_count);
  for (auto slot_candidates = token_candidates.begin(); Beam& beam : beams) {
    for (size_t slot = 0; slot < beam.masked_text.size(); ++slot) {
      if (!beam.masked_text.can_fill(slot)) continue;
      beam.hypotheses.resize(std::max(beam.hypotheses.size(), slot_candidates->size()));
      for (size_t rank = 0; const MaskedLanguageModel::TokenCandidate& candidate : *slot_candidates++) {
        Replacements& replacements = beam.hypotheses[rank++].replacements;
        replacements.resize(slot);
        replacements.push_back(beam.masked_text.restore_case_and_punctuation(slot, candidate.word));
      }
    }
  }
}

}  // namespace

void Rewriter::register_options(Options& options) {
  options.add_choice("recipe", recipe, {"search", "hcdir", "delete"},
                     "A search for a benign rewrite, the HCDIR paper's method, or deleting the rationale");
  options.add("candidates", candidate_count, "Candidate words to take from the masked language model")
      .set_range(1, 1000);
  options.add("beam", beam_size, "For search: the beam size").set_range(1, 1000);
  options.add("threshold", harm_threshold, "For search: the target harm probability").set_range(0, 0.5);
}

std::vector<RewriteResult> Rewriter::rewrite_posts(std::span<const Explanation> records, Classifier& classifier,
                                                   MaskedLanguageModel& masked_lm) const {
  std::vector<Beam> beams;
  if (recipe == Recipe::search) {
    beams = run_beam_search(records, classifier, masked_lm, *this);
  } else {
    beams = make_deletion_beams(records, /*positive_only=*/recipe == Recipe::hcdir);
    if (recipe == Recipe::hcdir) fill_slots_in_single_pass(beams, masked_lm, static_cast<size_t>(candidate_count));
    classify_hypotheses(beams, classifier);
  }
  std::vector<RewriteResult> results(records.size(), {.outcome = RewriteResult::Outcome::still_harmful});
  select_most_similar_rewrites(beams, masked_lm, results);
  return results;
}

}  // namespace xmutest
