#pragma once

#include "encoder_model.h"

// Each function returns a value for every token of every sequence.
namespace xmutest {

using TokenValues = std::vector<double>;

/// Returns a value for each token of a packed batch, given the batch and the indices of its sequences.
using TokenValueFunction = std::function<Tensor(const PackedBatch&, std::span<const size_t>)>;
std::vector<TokenValues> compute_token_values(const EncoderModel& encoder, std::span<const Sequence> sequences,
                                              const TokenValueFunction& compute_values);

/// Returns the last layer's attention from the first token, averaged over heads, followed by the class probabilities.
std::vector<TokenValues> compute_attention_scores(const EncoderModel& encoder, std::span<const Sequence> sequences);

/// Returns the token classification head's probabilities, followed by the class probabilities.
std::vector<TokenValues> compute_token_head_scores(const EncoderModel& encoder, std::vector<Sequence> sequences);

/// Returns each sequence's hidden states after the first `layer_count` layers: [tokens, hidden_size].
std::vector<Tensor> compute_token_states(const EncoderModel& encoder, std::vector<Sequence> sequences,
                                         int64_t layer_count);

}  // namespace xmutest
