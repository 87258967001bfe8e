#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xmutest/data/labeled_post.h"
#include "xmutest/data/labels.h"
#include "xmutest/inference/device_options.h"
#include "xmutest/inference/feature_vectors.h"
#include "xmutest/inference/manifest.h"
#include "xmutest/runtime/layer_configs.h"
#include "xmutest/runtime/objective.h"

namespace xmutest {

inline constexpr const char* kCheckpointFile = "checkpoint.safetensors";

struct TrainingJob {
  enum class ModelClass : uint8_t { encoder, decoder, rnn };
  enum class Initialization : uint8_t {
    /// Random weights and a vocabulary trained on the posts. An encoder then has the tiny configuration.
    scratch,
    /// The pretrained model in `model_directory`, with a new head. It stays frozen under an RNN classifier.
    encoder,
    /// The complete classifier in `model_directory`.
    classifier,
  };

  /// The prefix of progress messages, such as "Stage 1".
  std::string title;
  ModelClass model_class = ModelClass::encoder;
  Initialization initialization = Initialization::scratch;
  fs::path model_directory;
  /// The name by which saved adapters refer to the model in `model_directory`.
  std::string base_model_name;
  LoraConfig lora_config;
  RnnClassifierConfig rnn_config;
  /// For a decoder: the text around each post, and whether to use gradient checkpointing even for a small model.
  std::string prompt_template;
  bool gradient_checkpointing = false;
  LabelSet label_set;
  std::vector<LabeledPost> training_posts;
  std::vector<LabeledPost> validation_posts;
  /// The number of examples from `augment_with_masking` that each epoch samples, per training example.
  double augmentation_ratio = 0;

  Objective objective;
  /// Whether to weight each class by its inverse frequency in the training examples.
  bool balance_classes = false;
  int epoch_count = 0;
  /// Stop after this many epochs without improvement. 0 disables early stopping.
  int early_stopping_patience = 0;
  int batch_size = 0;
  /// The peak learning rate. It warms up linearly over `warmup_ratio` of the steps, then decays linearly to zero unless
  /// `use_constant_schedule` is set.
  double learning_rate = 0;
  double warmup_ratio = 0;
  bool use_constant_schedule = false;
  /// Layer-wise learning rate decay: the ratio of each layer's learning rate to that of the layer above it.
  double layer_decay = 1;
  double weight_decay = 0;
  double max_grad_norm = 0;
  /// Whether to calibrate the saved model on the validation posts.
  bool calibrate = false;
  /// For an RNN classifier: whether the result includes the pooled outputs.
  bool output_features = false;
  uint64_t seed = 0;
  /// The maximum time between two checkpoints.
  double checkpoint_interval_seconds = 0;
  DeviceOptions device_options;
  /// Only for an SVM: the regularization parameter C, the penalty on errors.
  double svm_c = 1;
};

struct TrainingResult {
  std::vector<EpochMetrics> epochs;
  int best_epoch = 0;
  /// The device options, with `auto` resolved.
  DeviceOptions device_options;
  /// The pooled output of each window of the posts, with the best epoch's weights. Empty without `output_features`.
  LabeledFeatures training_features, validation_features;
};

/// Trains the model, validates after each epoch, and saves the best epoch in `output_directory`. The best epoch has the
/// highest macro-F1 (plus token-F1 for a guided model); ties go to the lowest validation loss. If `output_directory`
/// holds a checkpoint, which must be of the same job, training resumes from it.
TrainingResult train_model(const TrainingJob& job, const fs::path& output_directory);

}  // namespace xmutest
