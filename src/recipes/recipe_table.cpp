#include "xmutest/recipes/recipe_table.h"

#include "xmutest/inference/manifest.h"

namespace xmutest {
namespace {

using enum RecipeSpec::Procedure;
using enum RecipeSpec::RationaleLoss;
using LossType = Objective::RationaleLossType;

constexpr std::array kRecipes{
    RecipeSpec{.name = "two-stage", .procedure = continued_training},
    RecipeSpec{.name = "plain", .forced_alpha1 = 0},
    RecipeSpec{.name = "rationales"},
    RecipeSpec{.name = "hatexplain",
               .stages = {{{.title = "Stage 1", .rationale_loss = fixed, .loss_type = LossType::six_heads}}},
               .rationale_loss_weight = 0.001,
               .batch_size = 16,
               .balances_classes = true,
               .averages_rationales = true},
    RecipeSpec{.name = "ilp",
               .procedure = tagger_and_classifier,
               .stage1_subdirectory = Manifest::kTaggerDirectory,
               .stages = {{{.title = "Stage 1", .rationale_loss = fixed, .loss_type = LossType::gru_tagger},
                           {.title = "Stage 2", .rationale_loss = none}}},
               .rationale_loss_weight = 0.07},
    RecipeSpec{.name = "guided",
               .procedure = teacher_and_student,
               .stage1_subdirectory = "teacher",
               .stages = {{{.title = "Teacher", .rationale_loss = none},
                           {.title = "Training", .rationale_loss = fixed, .loss_type = LossType::linear_tagger}}},
               .rationale_loss_weight = 10,
               .augmentation_ratio = 0.5,
               .learning_rate = 5e-5,
               .layer_decay = 0.9,
               .calibrates = true}};

}  // namespace

std::span<const RecipeSpec> get_recipe_table() {
  return kRecipes;
}

}  // namespace xmutest
