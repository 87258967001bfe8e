#pragma once

#include "xmutest/recipes/recipe_table.h"
#include "xmutest/recipes/train.h"

// Resolves the options of `train` to the settings of each stage.
namespace xmutest {

/// Returns `options` with the defaults of their recipe and classifier type. Throws a UserError if options conflict.
TrainOptions apply_recipe(TrainOptions options);

/// Returns `options` with the defaults that depend on `stage` and on whether the encoder is the tiny one.
TrainOptions apply_stage_defaults(TrainOptions options, int stage, bool is_tiny);

Objective make_objective(const TrainOptions& options, int stage);

/// Returns the row of `options.recipe`, which `apply_recipe` sets if the user did not.
const RecipeSpec& get_recipe(const TrainOptions& options);

}  // namespace xmutest
