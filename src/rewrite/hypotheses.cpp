#include "hypotheses.h"

#include <algorithm>

namespace xmutest {

void classify_hypotheses(std::span<Beam> beams, Classifier& classifier) {
  std::vector<WordSequence> word_sequences;
  for (const Beam& beam : beams) {
    for (const Hypothesis& hypothesis : beam.hypotheses)
      word_sequences.push_back(beam.masked_text.make_words(hypothesis.replacements));
  }
  const std::vector<Probabilities> outputs = classifier.classify(word_sequences);
  for (auto output = outputs.begin(); Beam& beam : beams) {
    for (Hypothesis& hypothesis : beam.hypotheses)
      hypothesis.harm_probability = classifier.label_set().get_harm_probability(*output++);
  }
}

void select_most_similar_rewrites(std::span<Beam> beams, MaskedLanguageModel& masked_lm,
                                  std::span<RewriteResult> results) {
  constexpr size_t kMaxAlternativeCount = 3;
  std::vector<MaskedLanguageModel::BertScoreInput> bert_score_inputs;
  for (const Beam& beam : beams) {
    MaskedLanguageModel::BertScoreInput& bert_score_input =
        bert_score_inputs.emplace_back(beam.masked_text.get_original_words());
    for (const Hypothesis& hypothesis : beam.hypotheses)
      bert_score_input.candidates.push_back(beam.masked_text.make_words(hypothesis.replacements));
  }
  const auto scores = masked_lm.compute_bert_score(bert_score_inputs);
  for (auto beam_scores = scores.begin(); Beam& beam : beams) {
    for (size_t i = 0; const double score : *beam_scores++) beam.hypotheses[i++].similarity = round_for_output(score);
    std::ranges::stable_sort(beam.hypotheses, std::greater(), [](const Hypothesis& hypothesis) {
      return hypothesis.similarity + hypothesis.score_bonus;
    });
    RewriteResult& result = results[beam.post_index];
    for (const Hypothesis& hypothesis : beam.hypotheses) {
      Rewrite rewrite = beam.masked_text.make_rewrite(hypothesis.replacements);
      rewrite.harm_probability = hypothesis.harm_probability;
      rewrite.similarity = hypothesis.similarity;
      if (!result.rewrite) {
        result.rewrite = std::move(rewrite);
        if (hypothesis.is_benign()) result.outcome = RewriteResult::Outcome::rewritten;
      } else if (result.alternatives.size() < kMaxAlternativeCount && rewrite.text != result.rewrite->text &&
                 !std::ranges::contains(result.alternatives, rewrite.text, &Rewrite::text)) {
        result.alternatives.push_back(std::move(rewrite));
      }
    }
  }
}

}  // namespace xmutest
