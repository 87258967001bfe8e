#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "xmutest/data/labels.h"
#include "xmutest/util/files.h"
#include "xmutest/util/json.h"

namespace xmutest {

/// The function that turns a classifier's logits into probabilities.
enum class HeadType : uint8_t { sigmoid, softmax };

/// A model's `config.json`, or an object nested in it. A missing or null key yields the caller's `default_value`.
class ModelConfig {
 public:
  static constexpr const char* kFileName = "config.json";

  /// `source_name` identifies the configuration in error messages.
  ModelConfig(Json json, std::string source_name) : json_(std::move(json)), source_name_(std::move(source_name)) {}
  static ModelConfig load(const fs::path& directory);

  template <class T>
  T get(const char* key, const T& default_value) const {
    try {
      return json_.value(key, Json()).is_null() ? default_value : json_.at(key).get<T>();
    } catch (const Json::exception&) {
      throw_unsupported_value(key);
    }
  }

  template <class T>
  T get_in_range(const char* key, T default_value, T min_value, T max_value) const {
    const T value = get(key, default_value);
    if (value < min_value || value > max_value) throw_unsupported_value(key);
    return value;
  }
  int64_t get_size(const char* key, int64_t default_value, int64_t min_value = 1, int64_t max_value = 1'000'000) const {
    return get_in_range(key, default_value, min_value, max_value);
  }
  double get_rate(const char* key, double default_value) const { return get_in_range(key, default_value, 0.0, 0.99); }

  template <class T>
  void require_value(const char* key, const T& expected_value) const {
    if (get(key, expected_value) != expected_value) throw_unsupported_value(key);
  }
  [[noreturn]] void throw_unsupported_value(const char* key) const;

  [[nodiscard]] const std::string& source_name() const { return source_name_; }
  [[nodiscard]] std::string get_model_type() const { return get<std::string>("model_type", "bert"); }
  /// Returns the label names by id. Throws unless the model is a single-label sequence classifier.
  [[nodiscard]] std::vector<std::string> get_label_names() const;
  /// Throws if the head is a sigmoid, or if `label_set` suggests one and neither the file nor `requested_head_type`
  /// says otherwise.
  void check_softmax_head(const LabelSet& label_set, std::optional<HeadType> requested_head_type) const;
  /// Writes the configuration for a single-label classifier of `label_set`, with `overrides` applied.
  void save(const fs::path& directory, const LabelSet& label_set, const Json& overrides) const;

 private:
  Json json_;
  std::string source_name_;
};

inline constexpr const char* kCustomModelType = "xmutest";
/// Writes the config.json of a model type that `transformers` does not implement. It holds only the labels.
void save_custom_config(const fs::path& directory, const LabelSet& label_set);

}  // namespace xmutest
