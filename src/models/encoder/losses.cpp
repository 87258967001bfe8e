#include <cmath>

#include "encoder_model.h"
#include "runtime/padded_tokens.h"

namespace xmutest {
namespace {

using RationaleLossType = Objective::RationaleLossType;

/// The padded tokens of the examples that have token labels.
struct LabeledTokens : PaddedTokens {
  Tensor token_labels;

  LabeledTokens(std::span<const Example* const> examples, std::span<const int64_t> offsets, at::Device device)
      : PaddedTokens(get_label_counts(examples), offsets, device) {
    std::vector<float> padded_labels;
    for (const Example* example : examples) {
      if (example->token_labels.empty()) continue;
      padded_labels.insert(padded_labels.end(), example->token_labels.begin(), example->token_labels.end());
      padded_labels.insert(padded_labels.end(),
                           static_cast<size_t>(token_indices.size(1)) - example->token_labels.size(), 0);
    }
    token_labels = at::tensor(padded_labels).to(device).view_as(token_indices);
  }

  static std::vector<int64_t> get_label_counts(std::span<const Example* const> examples) {
    std::vector<int64_t> label_counts;
    for (const Example* example : examples) label_counts.push_back(std::ssize(example->token_labels));
    return label_counts;
  }

  /// Returns the binary cross-entropy of `logits` with `token_labels`, averaged over each example's word tokens and
  /// summed over the examples.
  [[nodiscard]] Tensor compute_bce_loss(const Tensor& logits, const Tensor& weights = {}) const {
    const Tensor losses = at::binary_cross_entropy_with_logits(logits, token_labels, weights, {}, at::Reduction::None);
    return ((losses * word_mask).sum(1) / word_mask.sum(1).clamp_min(1)).sum();
  }
};

/// Eq. 1 and 2 of the paper: the cross-entropy of the token labels with a softmax over each token's dot product with
/// the first token.
Tensor compute_dot_product_loss(const Tensor& hidden_states, const LabeledTokens& tokens, const Objective& objective) {
  const Tensor padded_states = tokens.gather(hidden_states);
  Tensor scores = (padded_states * padded_states.narrow(1, 0, 1)).sum(2);
  if (objective.rationale_loss_type == RationaleLossType::scaled) scores = scores / std::sqrt(hidden_states.size(1));
  Tensor losses =
      -(scores.masked_fill(~tokens.word_mask, PaddedTokens::kMaskedLogit).log_softmax(1) * tokens.token_labels).sum(1);
  if (objective.reduction == Objective::Reduction::mean) losses = losses / tokens.token_labels.sum(1);
  return losses.sum();
}

Tensor compute_six_heads_loss(const Tensor& attention, const LabeledTokens& tokens) {
  const Tensor padding_mask = ~tokens.attention_mask.unsqueeze(2);
  const Tensor target =
      tokens.token_labels.unsqueeze(2).masked_fill(padding_mask, PaddedTokens::kMaskedLogit).softmax(1);
  return -(attention.slice(2, 0, 6).masked_fill(padding_mask, PaddedTokens::kMaskedLogit).log_softmax(1) * target)
              .sum();
}

}  // namespace

Losses EncoderModel::compute_losses(std::span<const Example* const> examples, const Objective& objective,
                                    const SeedGenerator& seed_generator) const {
  const RationaleLossType loss_type = objective.rationale_loss_type;
  const bool uses_attention = loss_type == RationaleLossType::heads || loss_type == RationaleLossType::six_heads;
  std::vector<Sequence> sequences;
  bool has_supervised_example = false;
  for (const Example* example : examples) {
    const bool has_token_labels = objective.rationale_loss_weight > 0 && !example->token_labels.empty();
    has_supervised_example |= has_token_labels;
    sequences.push_back(
        {.ids = example->ids,
         .output_hidden_states = (has_token_labels && !uses_attention) || loss_type == RationaleLossType::gru_tagger});
  }
  const at::Device device = backend().device;
  const PackedBatch batch = pack_batch(sequences);
  const Output output = forward_tokens(batch, seed_generator);
  const Tensor cross_entropy = compute_class_loss(output.logits, examples, objective);
  const bool has_token_head =
      loss_type == RationaleLossType::gru_tagger || loss_type == RationaleLossType::linear_tagger;
  const Tensor token_logits =
      has_token_head ? token_head()(output.hidden_states, batch.last_layer_layout.cu_seqlens_q) : Tensor();
  // Every parameter needs a gradient, even if it is zero.
  if (!has_supervised_example)
    return {.class_loss = cross_entropy,
            .rationale_loss = token_logits.defined() ? 0 * token_logits.sum() : at::zeros_like(cross_entropy)};

  const LabeledTokens tokens(
      examples, uses_attention ? batch.last_layer_layout.cu_seqlens_k : batch.last_layer_layout.cu_seqlens_q, device);
  if (loss_type == RationaleLossType::linear_tagger)
    return {.class_loss = cross_entropy, .rationale_loss = tokens.compute_bce_loss(tokens.gather(token_logits))};
  if (loss_type == RationaleLossType::gru_tagger) {
    const double positive_fraction = objective.positive_fraction;
    const Tensor token_weights =
        tokens.token_labels / (2 * positive_fraction) + (1 - tokens.token_labels) / (2 - 2 * positive_fraction);
    return {.class_loss = cross_entropy,
            .rationale_loss = tokens.compute_bce_loss(tokens.gather(token_logits), token_weights)};
  }
  if (!uses_attention)
    return {.class_loss = cross_entropy,
            .rationale_loss = compute_dot_product_loss(output.hidden_states, tokens, objective)};
  const Tensor attention = tokens.compute_first_token_attention(output.qkv, hparams().num_heads);
  return {.class_loss = cross_entropy,
          .rationale_loss = loss_type == RationaleLossType::heads ? tokens.compute_bce_loss(attention.mean(2))
                                                                  : compute_six_heads_loss(attention, tokens)};
}

}  // namespace xmutest
