#include "xmutest/recipes/recipes.h"

#include <tuple>
#include <utility>

#include "xmutest/registry/classifier_types.h"
#include "xmutest/tokenizers/tokenizer.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

using Recipe = TrainOptions::Recipe;
using Procedure = RecipeSpec::Procedure;

Recipe get_default_recipe(const TrainOptions& options) {
  const bool is_encoder = get_classifier_types()[options.classifier_type_index].is_encoder();
  if (options.stage && is_encoder) return Recipe::two_stage;
  const auto tie_stage_options = [](const TrainOptions& train_options) {
    return std::tie(train_options.stage2_epoch_count, train_options.early_stopping_patience, train_options.alpha1,
                    train_options.alpha2, train_options.attention_loss_type, train_options.attention_loss_reduction);
  };
  if (tie_stage_options(options) == tie_stage_options(TrainOptions()))
    return is_encoder ? Recipe::guided : Recipe::plain;
  throw UserError(
      "--alpha1, --alpha2, --attention, --attention-loss, --epochs2 and --patience are for the paper's stages. Add "
      "--recipe two-stage or --stage.");
}

void check_recipe(const TrainOptions& options) {
  const RecipeSpec& recipe = get_recipe(options);
  if (options.stage &&
      (recipe.has_independent_stages() || (options.stage == 2 && recipe.procedure == Procedure::single_stage))) {
    throw UserError("--stage {} is not a part of this --recipe. Remove one of the two options.", *options.stage);
  }
  if (options.rationale_loss_weight && !recipe.rationale_loss_weight) {
    throw UserError(
        "--lambda is for --recipe guided, hatexplain and ilp. The paper's stages have --alpha1 and --alpha2.");
  }
  if ((options.augmentation_ratio && !recipe.augmentation_ratio) || (options.no_calibration && !recipe.calibrates)) {
    throw UserError("--copies and --no-calibration are for --recipe guided.");
  }
  if (options.stage != 2 && !options.targets_path.empty()) {
    throw UserError("--targets is for --stage 2. Stage 1 takes other rationales with --rationales.");
  }
}

void check_adapters(const TrainOptions& options, const ClassifierType& classifier_type) {
  const bool is_decoder = classifier_type.model_class == TrainingJob::ModelClass::decoder;
  if (!is_decoder && (options.qlora || options.gradient_checkpointing || !options.prompt_template.empty()))
    throw UserError("--qlora, --hypothesis and --recompute are for --kind decoder.");
  const auto tie_lora_options = [](const TrainOptions& train_options) {
    return std::tie(train_options.lora_rank, train_options.lora_alpha, train_options.lora_dropout);
  };
  if (!options.lora && tie_lora_options(options) != tie_lora_options(TrainOptions()))
    throw UserError("--lora-rank, --lora-alpha and --lora-dropout are for --lora.");
  if (options.lora && !is_decoder && !classifier_type.is_encoder())
    throw UserError("--lora is for an encoder or a decoder.");
  if (options.lora && (options.encoder_name.empty() || options.encoder_name == kTinyEncoder)) {
    throw UserError(
        "adapters need a pretrained model. Name one with --encoder{}.",
        is_decoder ? ", such as HuggingFaceTB/SmolLM2-135M-Instruct or mistralai/Mistral-7B-Instruct-v0.1" : "");
  }
  if (is_decoder && !is_valid_prompt_template(options.prompt_template))
    throw UserError("--hypothesis must have {} once, with a space or nothing on each side.", kPostPlaceholder);
}

/// Applies the defaults and checks that depend only on the classifier type.
void apply_classifier_type(TrainOptions& options) {
  const ClassifierType& classifier_type = get_classifier_types()[options.classifier_type_index];
  if (classifier_type.base_model_use == ClassifierType::BaseModelUse::unused && !options.encoder_name.empty() &&
      options.encoder_name != classifier_type.default_encoder)
    log_info_once("--kind {} has no pretrained model, so --encoder is not used.", classifier_type.name);
  if (classifier_type.base_model_use == ClassifierType::BaseModelUse::unused || options.encoder_name.empty())
    options.encoder_name = classifier_type.default_encoder;
  if (classifier_type.model_class == TrainingJob::ModelClass::decoder) {
    options.lora = true;
    if (options.prompt_template.empty()) {
      options.prompt_template =
          "You judge posts from social media.\nHypothesis: this sentence is hateful or offensive.\nSentence: {post} "
          "\nThe hypothesis is";
    }
  }
  check_adapters(options, classifier_type);
  if (classifier_type.model_class && options.svm_c != TrainOptions().svm_c)
    throw UserError("--cost is for --kind svm.");
  options.warmup_ratio = options.warmup_ratio.value_or(classifier_type.is_encoder() ? 0.1 : 0);
  options.weight_decay = options.weight_decay.value_or(classifier_type.is_encoder() ? 0.01 : 0);
  if (classifier_type.is_encoder()) return;
  if (options.recipe != Recipe::plain || options.stage == 2 || !options.rationales_path.empty()) {
    throw UserError("--kind {} learns from the labels alone. --recipe, --stage 2 and --rationales are for an encoder.",
                    classifier_type.name);
  }
  options.schedule = options.schedule.value_or(TrainOptions::Schedule::constant);
  options.epoch_count = options.epoch_count.value_or(classifier_type.epoch_count);
  options.batch_size = options.batch_size.value_or(classifier_type.batch_size);
  options.learning_rate = options.learning_rate.value_or(classifier_type.learning_rate);
}

void check_flags(const TrainOptions& options) {
  if (options.stage == 2 && options.model.name.empty()) {
    throw UserError(
        "--stage 2 continues from stage 1's model. Name it with --model, or run both with --recipe two-stage.");
  }
  if (options.stage != 2 && !(options.model.name + options.model.label_names).empty()) {
    throw UserError("--model and --labels are for --stage 2. To start from a pretrained encoder, use --encoder.");
  }
  if (options.stage == 2 && !options.rationales_path.empty()) {
    throw UserError("--rationales is for stage 1. Stage 2 follows the model's own n-gram explanations.");
  }
  if (options.device_options.precision == Precision::int8) {
    throw UserError("--precision int8 is for predicting and explaining. Train with auto, bf16 or fp32.");
  }
  const fs::path initial_model_directory = options.stage == 2 ? options.model.name : options.encoder_name;
  if (is_same_file(options.output_directory, initial_model_directory) ||
      (!options.stage && is_same_file(fs::path(options.output_directory) / get_recipe(options).stage1_subdirectory,
                                      initial_model_directory))) {
    throw UserError("--out {} would replace the model that training starts from. Choose another directory.",
                    options.output_directory);
  }
}

}  // namespace

const RecipeSpec& get_recipe(const TrainOptions& options) {
  return get_recipe_table()[std::to_underlying(options.recipe.value_or(Recipe::guided))];
}

TrainOptions apply_recipe(TrainOptions options) {
  if (!options.recipe) options.recipe = get_default_recipe(options);
  apply_classifier_type(options);
  check_recipe(options);
  const RecipeSpec& recipe = get_recipe(options);
  if (recipe.procedure == Procedure::single_stage) options.stage = 1;
  options.alpha1 = recipe.forced_alpha1.value_or(options.alpha1);
  if (!options.rationale_loss_weight) options.rationale_loss_weight = recipe.rationale_loss_weight;
  if (!options.augmentation_ratio) options.augmentation_ratio = recipe.augmentation_ratio;
  if (!options.batch_size) options.batch_size = recipe.batch_size;
  if (recipe.averages_rationales) options.read_options.combine_mode = ReadOptions::CombineMode::mean;
  check_flags(options);
  return options;
}

Objective make_objective(const TrainOptions& options, int stage) {
  const RecipeSpec::Stage& stage_spec = get_recipe(options).get_stage(stage);
  if (stage_spec.rationale_loss == RecipeSpec::RationaleLoss::none) return {};
  if (stage_spec.rationale_loss == RecipeSpec::RationaleLoss::fixed)
    return {.rationale_loss_type = stage_spec.loss_type,
            .rationale_loss_weight = options.rationale_loss_weight.value_or(0)};
  return {.rationale_loss_type = options.attention_loss_type,
          .reduction = options.attention_loss_reduction,
          .rationale_loss_weight = stage == 1 ? options.alpha1 : options.alpha2};
}

TrainOptions apply_stage_defaults(TrainOptions options, int stage, bool is_tiny) {
  const RecipeSpec& recipe = get_recipe(options);
  if (!recipe.has_independent_stages()) options.stage = stage;
  if (stage == 2 && options.stage2_epoch_count) options.epoch_count = options.stage2_epoch_count;
  options.epoch_count = options.epoch_count.value_or(options.stage == 2 ? 6 : is_tiny ? 12 : 3);
  options.stage2_epoch_count.reset();
  options.learning_rate = options.learning_rate.value_or(is_tiny ? 1e-3 : options.lora ? 2e-4 : recipe.learning_rate);
  if (!is_tiny && !options.layer_decay) options.layer_decay = recipe.layer_decay;
  return options;
}

}  // namespace xmutest
