#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "xmutest/runtime/objective.h"

namespace xmutest {

/// The stages, losses and defaults of one value of `--recipe`.
struct RecipeSpec {
  /// Which stages run, and what stage 2 takes from stage 1.
  enum class Procedure : uint8_t {
    /// Only stage 1 runs.
    single_stage,
    /// Stage 2 fine-tunes the stage 1 model further, on that model's n-gram explanations.
    continued_training,
    /// Stage 2 trains a new encoder on the words that the stage 1 model tags.
    tagger_and_classifier,
    /// Stage 2 trains a new encoder. Stage 1 runs only if the data has no rationales, to generate them.
    teacher_and_student,
  };

  /// The term that is combined with the cross-entropy of the label.
  enum class RationaleLoss : uint8_t {
    none,
    /// The type is `--attention`, and the weight is `--alpha1` or `--alpha2` (Eq. 3).
    configurable,
    /// The type is `Stage::loss_type`, and the weight is `--lambda`.
    fixed,
  };

  struct Stage {
    /// The prefix of the stage's log messages.
    const char* title = "";
    RationaleLoss rationale_loss = RationaleLoss::configurable;
    Objective::RationaleLossType loss_type = Objective::RationaleLossType::heads;
  };

  const char* name = "";
  Procedure procedure = Procedure::single_stage;
  /// Where the stage 1 model is saved if both stages run.
  const char* stage1_subdirectory = "stage1";
  std::array<Stage, 2> stages{{{.title = "Stage 1"}, {.title = "Stage 2"}}};

  /// If set, overrides `--alpha1`.
  std::optional<double> forced_alpha1;
  /// Defaults of `--lambda` and `--copies`. Without a default, the recipe rejects the option.
  std::optional<double> rationale_loss_weight;
  std::optional<double> augmentation_ratio;
  int batch_size = 32;
  /// Defaults for a pretrained encoder.
  double learning_rate = 2e-5;
  std::optional<double> layer_decay;

  bool balances_classes = false;
  /// Whether the target is the mean of the annotators' rationales, whatever `--combine` says.
  bool averages_rationales = false;
  bool calibrates = false;

  /// Whether each stage starts from the pretrained encoder, so that `--stage` cannot select one.
  [[nodiscard]] bool has_independent_stages() const {
    return procedure == Procedure::tagger_and_classifier || procedure == Procedure::teacher_and_student;
  }
  /// `stage` is 1 or 2.
  [[nodiscard]] const Stage& get_stage(int stage) const { return stages.at(static_cast<size_t>(stage - 1)); }
};

/// Returns the recipes in the order of `TrainOptions::Recipe`.
std::span<const RecipeSpec> get_recipe_table();

}  // namespace xmutest
