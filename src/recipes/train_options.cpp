#include "xmutest/recipes/recipe_table.h"
#include "xmutest/recipes/train.h"
#include "xmutest/registry/classifier_types.h"

namespace xmutest {
namespace {

void register_schedule_options(TrainOptions& train_options, Options& options) {
  options
      .add("epochs", train_options.epoch_count,
           "Number of epochs; by default 3, 12 for tiny, 10 for the small kinds, 6 in stage 2")
      .set_range(1, 10000);
  options.add("epochs2", train_options.stage2_epoch_count, "Maximum number of epochs in stage 2; overrides --epochs")
      .set_range(1, 10000);
  options
      .add("patience", train_options.early_stopping_patience,
           "Early stopping in stage 2: epochs without improvement; 0 disables it")
      .set_range(0, 10000);
  options
      .add("batch-size", train_options.batch_size,
           "Posts per optimizer step; by default 32, or 16 for hatexplain and a decoder")
      .set_range(1, 100000);
  options
      .add("learning-rate", train_options.learning_rate,
           "Peak learning rate; by default 5e-5 for guided, and 2e-5 for other encoders")
      .set_range(0, 1);
  options
      .add("layer-decay", train_options.layer_decay,
           "Layer-wise learning rate decay factor; by default 1 (0.9 for guided)")
      .set_range(0, 1);
  options.add_choice("schedule", train_options.schedule, {"linear", "constant"},
                     "Learning rate schedule after warm-up; by default linear for an encoder, else constant");
  options
      .add("warmup", train_options.warmup_ratio,
           "Fraction of the steps used for warm-up; by default 0.1 for an encoder, else 0")
      .set_range(0, 1);
  options.add("weight-decay", train_options.weight_decay, "AdamW weight decay; by default 0.01 for an encoder, else 0")
      .set_range(0, 1);
  options.add("clip", train_options.max_grad_norm, "Maximum gradient norm; 0 disables clipping").set_range(0, 1000);
}

void register_objective_options(TrainOptions& train_options, Options& options) {
  options.add("alpha1", train_options.alpha1, "Weight of the attention loss in stage 1").set_range(0, 1);
  options.add("alpha2", train_options.alpha2, "Weight of the attention loss in stage 2").set_range(0, 1);
  options
      .add("lambda", train_options.rationale_loss_weight,
           "Weight of the rationale loss; by default 10 for guided, 0.001 for hatexplain, 0.07 for ilp")
      .set_range(0, 10000);
  options
      .add("copies", train_options.augmentation_ratio, "For guided: masked copies per post and epoch; by default 0.5")
      .set_range(0, 2);
  options.add("no-calibration", train_options.no_calibration, "For guided: do not calibrate the probabilities");
  options.add_choice(
      "attention", train_options.attention_loss_type, {"dot", "scaled", "heads"},
      "Attention scores: Eq. 1, Eq. 1 over sqrt(hidden size), or the mean over heads as in the authors' code");
  options.add_choice("attention-loss", train_options.attention_loss_reduction, {"sum", "mean"},
                     "With dot or scaled: the sum of Eq. 2, or its mean over rationale tokens");
  options.add("cost", train_options.svm_c, "For svm: the regularization parameter C").set_range(1e-6, 1e6);
}

void register_lora_options(TrainOptions& train_options, Options& options) {
  options.add("lora", train_options.lora,
              "Train LoRA adapters instead of the encoder's weights; always on for a decoder");
  options.add("qlora", train_options.qlora, "For a decoder: quantize the frozen projections to 4 bits (NF4)");
  options.add("lora-rank", train_options.lora_rank, "LoRA rank").set_range(1, 1024);
  options.add("lora-alpha", train_options.lora_alpha, "LoRA alpha; adapter outputs are scaled by alpha / rank")
      .set_range(0, 10000);
  options.add("lora-dropout", train_options.lora_dropout, "Dropout probability of adapter inputs").set_range(0, 0.99);
  options.add("hypothesis", train_options.prompt_template, "TEXT",
              "For a decoder: the prompt template, with {post} as one of its words");
  options.add("recompute", train_options.gradient_checkpointing,
              "For a decoder: gradient checkpointing; always on for large models");
}

}  // namespace

void TrainOptions::register_options(Options& options) {
  std::vector<std::string> classifier_type_names(get_classifier_types().size());
  std::ranges::transform(get_classifier_types(), classifier_type_names.begin(), &ClassifierType::name);
  std::vector<std::string> recipe_names(get_recipe_table().size());
  std::ranges::transform(get_recipe_table(), recipe_names.begin(), &RecipeSpec::name);
  options.add("data", training_path, "FILE", "Training posts, with labels and optional rationales")
      .mark_required()
      .mark_input();
  options.add("val", validation_path, "FILE", "Validation posts; by default 10% of the training posts").mark_input();
  options
      .add("rationales", rationales_path, "FILE",
           "Explanations of --data, as from consult, that replace its rationales")
      .mark_input();
  options.add("targets", targets_path, "FILE", "For --stage 2: precomputed n-gram explanations of --data").mark_input();
  options.add("out", output_directory, "DIR", "Output directory for the model").mark_required().mark_output();
  options.add("overwrite", overwrite, "Replace an existing model or a different unfinished run").mark_output();
  options.add_choice("kind", classifier_type_index, classifier_type_names, "Classifier type");
  options.add_choice("recipe", recipe, recipe_names,
                     "Encoder training recipe; by default guided. The paper's method is two-stage");
  options.add("stage", stage, "Run one stage of two-stage: 1 uses human rationales, 2 n-grams").set_range(1, 2);
  options.add("encoder", encoder_name, "NAME|DIR", "Pretrained model, or tiny for none; by default XLM-R base")
      .mark_input();
  model.register_options(options, "Stage 1 model that --stage 2 continues from");
  register_schedule_options(*this, options);
  register_objective_options(*this, options);
  register_lora_options(*this, options);
  options.add("seed", seed, "Random seed for the validation split, shuffling, initialization and dropout")
      .set_range(0, 2147483647);
  options.add("checkpoint-minutes", checkpoint_minutes, "Minutes between checkpoints, from which a stopped run resumes")
      .set_range(0, 10000)
      .mark_output();
  read_options.register_options(options);
  read_options.register_annotation_options(options);
  device_options.register_options(options);
}

}  // namespace xmutest
