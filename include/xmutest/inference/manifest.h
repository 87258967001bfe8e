#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "xmutest/inference/rationale_decoder.h"
#include "xmutest/util/files.h"

namespace xmutest {

struct EpochMetrics {
  int number = 0;
  double loss = 0;
  double class_loss = 0;
  double rationale_loss = 0;
  double validation_loss = 0;
  double validation_macro_f1 = 0;
  /// Set only for a guided model: the token-F1 of its token classification head.
  std::optional<double> validation_token_f1;
};

/// The progress of a training stage, as stored in its checkpoint.
struct TrainerState {
  size_t global_step = 0;
  std::vector<EpochMetrics> epochs;
  int best_epoch = 0;
  /// The accumulated losses of the epoch in progress.
  EpochMetrics current_epoch;

  [[nodiscard]] std::string serialize() const;
  static TrainerState deserialize(const std::string& text, const std::string& source_name);
};

struct StageRecord {
  int stage = 0;
  /// The resolved options, as a JSON object that `--config` reads.
  std::string settings;
  std::vector<EpochMetrics> epochs;
  int best_epoch = 0;
};

/// The contents of `xmutest.json`: the metadata that this program adds to a Hugging Face model directory.
struct Manifest {
  static constexpr const char* kFileName = "xmutest.json";
  /// The format number that `save` writes. `load` also reads all earlier formats: 2 added gated models, 3 guided
  /// models, 4 their character n-gram tagger, and 5 the key "kind".
  static constexpr int kFormatVersion = 5;
  static constexpr const char* kWeightsFile = "model.safetensors";
  static constexpr const char* kForestFile = "forest.safetensors";
  /// A decoder stores these two files beside its config.json; an encoder stores them in kAdapterDirectory.
  static constexpr const char* kAdapterConfigFile = "adapter_config.json";
  static constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";
  static constexpr const char* kAdapterDirectory = "adapter";
  /// The weights of the token classification head.
  static constexpr const char* kHeadsFile = "heads.safetensors";
  static constexpr const char* kNgramTaggerFile = "spelling.safetensors";
  static constexpr const char* kTaggerDirectory = "tagger";

  /// The value of `train --kind`. Empty for an encoder.
  std::string classifier_type;
  /// The pretrained model that this one depends on but does not contain, if any: a hub name or a directory, and its
  /// `compute_weights_fingerprint`.
  std::string base_model_name, base_fingerprint;
  std::string benign_label;
  /// The name of the encoder that training started from.
  std::string encoder_name;
  /// The `--val` argument of the last stage, verbatim. Empty if the validation set was split from the training data.
  std::string validation_file;
  /// Whether the model's input is limited to the words that the model in kTaggerDirectory selects.
  bool is_gated = false;
  /// Set only for a guided model. `load` leaves its `ngram_tagger` null.
  std::optional<RationaleDecoder> rationale_decoder;
  std::vector<StageRecord> history;
  /// The `hash_post` of each post.
  std::set<std::string> training_hashes;
  std::set<std::string> validation_hashes;

  /// Returns nullopt if `directory` has no manifest, as for a model that this program did not train.
  static std::optional<Manifest> load(const fs::path& directory);
  void save(const fs::path& directory) const;
};

}  // namespace xmutest
