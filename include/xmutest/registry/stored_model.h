#pragma once

#include <memory>
#include <optional>
#include <string>

#include "xmutest/inference/classifier.h"
#include "xmutest/inference/device_options.h"
#include "xmutest/inference/manifest.h"
#include "xmutest/inference/model_config.h"
#include "xmutest/util/options.h"

namespace xmutest {

/// The trained model to load, and overrides of its labels.
struct ModelOptions {
  std::string name;
  std::string label_names;
  std::vector<std::string> benign_labels;
  std::optional<HeadType> head_type;

  /// Returns `--model`, for the caller to mark as required.
  Option& register_options(Options& options, std::string help);
};

/// Returns a key that changes whenever a model file in `directory` changes.
std::string compute_model_cache_key(const fs::path& directory);

/// A located and validated model whose weights are not yet loaded.
struct StoredModel {
  fs::path directory;
  LabelSet label_set;
  std::optional<Manifest> manifest;

  /// With `binary`, `--benign` applies to the data, and to the model only if its benign class is unknown.
  static StoredModel find(const ModelOptions& options, bool binary = false);
  [[nodiscard]] std::string compute_cache_key() const { return compute_model_cache_key(directory); }
  /// Returns a hash of the weights as 16 hexadecimal digits. Unlike `compute_cache_key`, it is the same for a copy.
  [[nodiscard]] std::string compute_fingerprint() const;
  /// Returns the directory of the frozen base model, or an empty path if there is none.
  [[nodiscard]] fs::path locate_base_model() const;
  [[nodiscard]] std::unique_ptr<Classifier> load(const DeviceOptions& device_options) const;
};

/// Returns lines with the LibTorch version, and the device and precision that `auto` selects.
std::string describe_runtime();

void register_benign_option(Options& options, std::vector<std::string>& benign_labels);

/// Returns all possible file names of a model. `config.json` is first: a directory without it is never loaded.
std::vector<const char*> get_model_file_names();

/// Returns the directory of a model or encoder, and downloads it from the hub if `name` is not a directory.
fs::path locate_model(const std::string& name);

}  // namespace xmutest
