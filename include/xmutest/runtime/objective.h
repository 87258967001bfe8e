#pragma once

#include <cstdint>
#include <vector>

namespace xmutest {

/// The training objective: the cross-entropy of the class label plus a rationale loss over the token labels.
struct Objective {
  /// The form of the rationale loss. The first three are interpretations of the paper's Eq. 1.
  enum class RationaleLossType : uint8_t {
    /// Eq. 1 as published: the softmax of each token's dot product with the first token.
    dot,
    /// As `dot`, with the dot products divided by sqrt(hidden_size).
    scaled,
    /// The authors' implementation: the first token's attention weights in the last layer, averaged over heads, are the
    /// logits of a binary cross-entropy that replaces Eq. 2.
    heads,
    /// BERT-HateXplain: for each of the first six heads, the cross-entropy between the softmax of the token labels and
    /// the softmax of those attention weights.
    six_heads,
    /// BERT-ILP: the binary cross-entropy of a token classification head with a GRU.
    gru_tagger,
    /// The guided recipe: the binary cross-entropy of a linear token classification head. It is unweighted and uses
    /// only harmful posts, so that the head's outputs are probabilities.
    linear_tagger,
  };
  /// `sum` is Eq. 2 as published; `mean` divides it by the number of rationale tokens.
  enum class Reduction : uint8_t { sum, mean };

  RationaleLossType rationale_loss_type = RationaleLossType::heads;
  Reduction reduction = Reduction::mean;
  /// The paper's alpha.
  double rationale_loss_weight = 0;
  /// [num_labels], or empty for uniform weights.
  std::vector<float> class_weights;
  /// For `gru_tagger`: the fraction of tokens that are in a rationale, used to balance the loss.
  double positive_fraction = 0.5;

  /// Whether the rationale loss also applies to benign posts, with all token labels 0.
  [[nodiscard]] bool supervises_benign_posts() const {
    return rationale_loss_type == RationaleLossType::six_heads || rationale_loss_type == RationaleLossType::gru_tagger;
  }
  /// Whether the total loss is alpha * rationale_loss + (1 - alpha) * class_loss (Eq. 3). Otherwise the class loss has
  /// weight 1.
  [[nodiscard]] bool is_convex_combination() const { return rationale_loss_type <= RationaleLossType::heads; }
  [[nodiscard]] double get_class_loss_weight() const { return is_convex_combination() ? 1 - rationale_loss_weight : 1; }
};

}  // namespace xmutest
