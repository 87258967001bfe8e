#pragma once

#include "token_outputs.h"

namespace xmutest {

/// Returns each token's integrated gradient of the probability of its sequence's label in `target_labels`, by
/// Gauss-Legendre quadrature. The path is linear in the word embeddings. Its baseline replaces all but the first and
/// last tokens with padding.
///
/// A trained model's probability can jump within 0.1% of the path. Without `n_steps`, the quadrature is therefore
/// adaptive: it bisects the path wherever the attributions do not sum to the change in probability.
std::vector<TokenValues> compute_integrated_gradients(const EncoderModel& encoder, std::span<const Sequence> sequences,
                                                      std::span<const size_t> target_labels,
                                                      std::optional<int> n_steps);

}  // namespace xmutest
