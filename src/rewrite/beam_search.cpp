#include <algorithm>
#include <cmath>
#include <utility>

#include "hypotheses.h"
#include "mask_search.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

/// The log-probability that the beam search assigns to deleting a word.
constexpr double kDeletionLogProbability = -3;

/// Whether either case-folded word is a prefix of the other, as a stem or a subword is.
bool is_prefix_related(std::string_view first_word, std::string_view second_word) {
  return first_word.starts_with(second_word) || second_word.starts_with(first_word);
}

/// Returns the log harm of `hypothesis`, minus `kEditPenalty` for each masked word that it left unchanged.
double compute_cost(const Beam& beam, const Hypothesis& hypothesis) {
  return compute_log_harm(hypothesis.harm_probability) -
         kEditPenalty * static_cast<double>(beam.masked_text.count_unchanged_words(hypothesis.replacements));
}

bool is_acceptable(const Beam& beam, const Hypothesis& hypothesis) {
  return hypothesis.is_benign() && compute_cost(beam, hypothesis) <= compute_log_harm(beam.max_harm_probability);
}

/// Keeps the acceptable hypotheses and, if `is_last_attempt`, the least harmful one if it is benign. Returns whether
/// any remain.
bool filter_acceptable_hypotheses(Beam& beam, bool is_last_attempt) {
  const double min_harm_probability =
      std::ranges::min_element(beam.hypotheses, {}, &Hypothesis::harm_probability)->harm_probability;
  std::erase_if(beam.hypotheses, [&](const Hypothesis& hypothesis) {
    const bool is_fallback =
        is_last_attempt && hypothesis.harm_probability == min_harm_probability && hypothesis.is_benign();
    return !is_acceptable(beam, hypothesis) && !is_fallback;
  });
  return !beam.hypotheses.empty();
}

void assign_score_bonuses(Beam& beam) {
  // Offsets BERTScore's preference for deletion over replacement. Scaled by the fraction of words replaced.
  constexpr double kReplacementBonus = 0.5;
  // At similar BERTScore, the less harmful hypothesis is more often benign for a second classifier.
  constexpr double kLogHarmWeight = -0.03;
  const auto word_count = static_cast<double>(beam.masked_text.get_original_words().size());
  for (Hypothesis& hypothesis : beam.hypotheses) {
    const auto replaced_count = std::ssize(hypothesis.replacements) - std::ranges::count(hypothesis.replacements, "");
    hypothesis.score_bonus = kReplacementBonus * static_cast<double>(replaced_count) / word_count +
                             kLogHarmWeight * compute_log_harm(hypothesis.harm_probability);
  }
}

/// Returns the `candidate_count` most probable extensions for `slot`, plus the extensions that keep or delete its word.
/// `token_candidates` is empty or has one list per hypothesis.
std::vector<Hypothesis> expand_hypotheses(
    const Beam& beam, size_t slot, std::span<const std::vector<MaskedLanguageModel::TokenCandidate>> token_candidates,
    size_t candidate_count) {
  std::vector<Hypothesis> expanded_hypotheses;
  const auto add_hypothesis = [&](Hypothesis hypothesis, std::string replacement, double log_probability) {
    hypothesis.replacements.push_back(std::move(replacement));
    hypothesis.log_probability += log_probability;
    if (!std::ranges::contains(expanded_hypotheses, hypothesis.replacements, &Hypothesis::replacements))
      expanded_hypotheses.push_back(std::move(hypothesis));
  };
  const std::string original_key = normalize_casefold(beam.masked_text.get_word_core(slot));
  std::vector<const Hypothesis*> hypotheses_predicting_original;
  for (size_t i = 0; i < token_candidates.size(); ++i) {
    const Hypothesis& hypothesis = beam.hypotheses[i];
    for (const auto& [word, log_probability] : token_candidates[i]) {
      const std::string key = normalize_casefold(word);
      if (key == original_key) hypotheses_predicting_original.push_back(&hypothesis);
      if (!is_prefix_related(key, original_key) && !beam.masked_text.is_repetition(hypothesis.replacements, word))
        add_hypothesis(hypothesis, beam.masked_text.restore_case_and_punctuation(slot, word), log_probability);
    }
  }
  std::ranges::stable_sort(expanded_hypotheses, std::greater(), &Hypothesis::log_probability);
  expanded_hypotheses.resize(std::min(expanded_hypotheses.size(), candidate_count));
  // The original word may stay if the masked language model predicts it, since the syntax probably requires it.
  for (const Hypothesis* hypothesis : hypotheses_predicting_original)
    add_hypothesis(*hypothesis, std::string(beam.masked_text.get_word(slot)), 0);
  for (const Hypothesis& hypothesis : beam.hypotheses) {
    if (!beam.masked_text.requires_next_word(hypothesis.replacements))
      add_hypothesis(hypothesis, "", kDeletionLogProbability);
  }
  // The mask was selected by deleting all its words, so that hypothesis is always kept as a fallback.
  add_hypothesis({.replacements = Replacements(slot)}, "", kDeletionLogProbability * static_cast<double>(slot + 1));
  return expanded_hypotheses;
}

class BeamSearch {
 public:
  BeamSearch(Classifier& classifier, MaskedLanguageModel& masked_lm, const Rewriter& options)
      : classifier_(classifier), masked_lm_(masked_lm), options_(options) {}

  std::vector<Beam> run(std::span<const Explanation> records) {
    auto attempts = search_masks(records, classifier_, options_.harm_threshold);
    std::vector<Beam> finished_beams;
    for (size_t attempt_index = 0;; ++attempt_index) {
      std::vector<Beam> beams;
      for (size_t post = 0; post < records.size(); ++post) {
        const auto& text = records[post].text;
        if (!text || attempt_index >= attempts[post].size()) continue;
        const auto& [mask, max_harm_probability] = attempts[post][attempt_index];
        beams.push_back({.post_index = post,
                         .masked_text = MaskedText(*text, mask),
                         .hypotheses = {Hypothesis()},
                         .max_harm_probability = max_harm_probability});
      }
      if (beams.empty()) return finished_beams;
      for (Beam& post : fill_slots(std::move(beams))) {
        if (!filter_acceptable_hypotheses(post,
                                          /*is_last_attempt=*/attempt_index + 1 == attempts[post.post_index].size()))
          continue;
        attempts[post.post_index].clear();
        assign_score_bonuses(finished_beams.emplace_back(std::move(post)));
      }
    }
  }

 private:
  /// Fills the slots from left to right. A hypothesis is classified with its later slots deleted, so a harmful
  /// replacement is pruned immediately.
  std::vector<Beam> fill_slots(std::vector<Beam> beams) {
    std::ranges::stable_sort(beams, std::greater(), [](const Beam& beam) { return beam.masked_text.size(); });
    for (size_t slot = 0; slot < beams.front().masked_text.size(); ++slot) {
      const std::span active_beams(beams.begin(), std::ranges::partition_point(beams, [&](const Beam& beam) {
                                     return slot < beam.masked_text.size();
                                   }));
      for (Beam& beam : active_beams) {
        std::ranges::stable_sort(beam.hypotheses, {}, [&](const Hypothesis& hypothesis) {
          return std::pair(is_acceptable(beam, hypothesis) ? -HUGE_VAL : compute_cost(beam, hypothesis),
                           -hypothesis.log_probability);
        });
        beam.hypotheses.resize(std::min(beam.hypotheses.size(), static_cast<size_t>(options_.beam_size)));
      }
      extend_beams(active_beams, slot);
      classify_hypotheses(active_beams, classifier_);
    }
    return beams;
  }

  /// Replaces the hypotheses of each beam with their extensions for `slot`.
  void extend_beams(std::span<Beam> beams, size_t slot) {
    const auto candidate_count = static_cast<size_t>(options_.candidate_count);
    std::vector<MaskedLanguageModel::MaskedInput> masked_inputs;
    for (const Beam& beam : beams) {
      if (!beam.masked_text.can_fill(slot)) continue;
      for (const Hypothesis& hypothesis : beam.hypotheses)
        masked_inputs.emplace_back(beam.masked_text.make_masked_input(hypothesis.replacements, slot)).script =
            detect_dominant_script(beam.masked_text.get_word_core(slot));
    }
    const auto token_candidates = masked_lm_.fill_mask(masked_inputs, 2 * candidate_count);
    for (std::span remaining_candidates = token_candidates; Beam& beam : beams) {
      const size_t hypothesis_count = beam.masked_text.can_fill(slot) ? beam.hypotheses.size() : 0;
      beam.hypotheses = expand_hypotheses(beam, slot, remaining_candidates.first(hypothesis_count), candidate_count);
      remaining_candidates = remaining_candidates.subspan(hypothesis_count);
    }
  }

  Classifier& classifier_;
  MaskedLanguageModel& masked_lm_;
  const Rewriter& options_;
};

}  // namespace

std::vector<Beam> run_beam_search(std::span<const Explanation> records, Classifier& classifier,
                                  MaskedLanguageModel& masked_lm, const Rewriter& options) {
  return BeamSearch(classifier, masked_lm, options).run(records);
}

}  // namespace xmutest
