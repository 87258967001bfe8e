#pragma once

#include <optional>
#include <string>

#include "xmutest/data/post_reader.h"
#include "xmutest/registry/classifier_types.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/runtime/objective.h"

namespace xmutest {

struct TrainOptions {
  /// An index into `get_recipe_table()`.
  enum class Recipe : uint8_t { two_stage, plain, rationales_path, hatexplain, ilp, guided };
  enum class Schedule : uint8_t { linear, constant };

  std::string training_path;
  std::string validation_path;
  std::string rationales_path;
  std::string targets_path;
  std::string output_directory;
  bool overwrite = false;
  /// An index into the registry of classifier types.
  size_t classifier_type_index = 0;
  /// The default is two-stage if `stage` is set, and guided otherwise.
  std::optional<Recipe> recipe;
  std::optional<int> stage;
  /// Empty for the default of the classifier type.
  std::string encoder_name;
  ModelOptions model;

  std::optional<int> epoch_count;
  std::optional<int> stage2_epoch_count;
  int early_stopping_patience = 2;
  std::optional<int> batch_size;
  std::optional<double> learning_rate;
  std::optional<double> layer_decay;
  std::optional<Schedule> schedule;
  std::optional<double> warmup_ratio;
  std::optional<double> weight_decay;
  double max_grad_norm = 1;
  double alpha1 = 0.3;
  double alpha2 = 0.6;
  std::optional<double> rationale_loss_weight;
  std::optional<double> augmentation_ratio;
  bool no_calibration = false;
  Objective::RationaleLossType attention_loss_type = Objective().rationale_loss_type;
  Objective::Reduction attention_loss_reduction = Objective().reduction;
  double svm_c = 1;

  bool lora = false;
  bool qlora = false;
  int lora_rank = 16;
  double lora_alpha = 64;
  double lora_dropout = 0.1;
  std::string prompt_template;
  bool gradient_checkpointing = false;

  int seed = 1;
  double checkpoint_minutes = 3;
  ReadOptions read_options;
  DeviceOptions device_options;

  void register_options(Options& options);
};

struct TrainResult {
  fs::path model_directory;
  /// The directory of the stage 1 model. Empty unless both stages of the two-stage recipe ran.
  fs::path stage1_model_directory;
};

TrainResult train(const TrainOptions& user_options);

}  // namespace xmutest
