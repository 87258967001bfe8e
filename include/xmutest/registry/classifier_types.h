#pragma once

#include <span>

#include "xmutest/registry/stored_model.h"
#include "xmutest/training/trainer.h"

namespace xmutest {

/// The value of `--encoder` that selects a small encoder or embedding, trained from scratch.
inline constexpr const char* kTinyEncoder = "tiny";

/// A classifier type: one row of the registry that `--kind` selects from.
struct ClassifierType {
  /// How the type uses the pretrained model that `--encoder` names.
  enum class BaseModelUse : uint8_t {
    unused,
    /// It is fine-tuned and saved in full.
    fine_tuned,
    /// It is frozen, and the saved model stores a reference to it.
    frozen,
  };

  std::string name;
  BaseModelUse base_model_use = BaseModelUse::unused;
  /// The default of `--encoder`. Empty if there is none.
  std::string default_encoder = kTinyEncoder;
  /// Absent if the classifier is not a neural network.
  std::optional<TrainingJob::ModelClass> model_class = TrainingJob::ModelClass::rnn;
  RnnClassifierConfig rnn_config;
  /// Defaults for the types that are not encoders.
  int epoch_count = 10;
  int batch_size = 32;
  double learning_rate = 1e-3;
  /// The `model_type` values of third-party checkpoints that load as this type.
  std::vector<std::string> architectures;
  /// Trains a model and saves it in the given directory.
  TrainingResult (*train)(const TrainingJob&, const fs::path&) = nullptr;
  std::unique_ptr<Classifier> (*load)(const StoredModel&, const DeviceOptions&) = nullptr;

  /// Only an encoder supports recipes and stages.
  [[nodiscard]] bool is_encoder() const { return base_model_use == BaseModelUse::fine_tuned; }
};

/// Returns the registry. The encoder has index 0.
std::span<const ClassifierType> get_classifier_types();
const ClassifierType& get_classifier_type(const StoredModel& model);

}  // namespace xmutest
