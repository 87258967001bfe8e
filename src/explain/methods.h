#pragma once

#include "xmutest/explain/explainers.h"

// The attribution functions that are shared between explainers.cpp and the files that implement the methods.
namespace xmutest {

using AttributionFunction = std::vector<Attribution>(Classifier&, std::span<const WordSequence>, const Explainer&);

/// Computes only the class probabilities.
AttributionFunction compute_predictions;
/// Eq. 5 to 9. A word's score is one minus its Eq. 8 value.
AttributionFunction compute_ngram_attributions;
AttributionFunction compute_lime_attributions;
AttributionFunction compute_shap_attributions;
AttributionFunction compute_head_attributions;
/// Selects the harmful words, tests their faithfulness, and expands the rationale while it fails the test.
AttributionFunction compute_guided_attributions;

/// Returns the class probabilities, with the model's own attributions of type `attribution_method` as scores.
std::vector<Attribution> compute_model_attributions(Classifier& classifier, std::span<const WordSequence> posts,
                                                    const Explainer& explainer,
                                                    AttributionRequest::Method attribution_method);

/// Rounds the scores for output. Selects the top-k words if `top_k` is set or the method gave no rationale.
void finalize_rationale(Attribution& result, const Explainer& explainer);

}  // namespace xmutest
