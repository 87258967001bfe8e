#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "xmutest/explain/explainers.h"
#include "xmutest/registry/stored_model.h"

namespace xmutest {

/// A loaded model that maps texts to records, one for each text and in the same order. It shows no progress.
///
/// All members are thread-safe. Each call is one batch, and batches run one at a time, since a single batch already
/// uses the whole device.
class Pipeline {
 public:
  Pipeline(const StoredModel& model, const DeviceOptions& device_options);

  [[nodiscard]] const LabelSet& label_set() const { return classifier_->label_set(); }
  /// The precision in use, such as "bf16".
  [[nodiscard]] std::string precision() const { return classifier_->precision(); }
  /// The factor by which the device's batches should exceed a CPU's.
  [[nodiscard]] size_t get_batch_scale_factor() const { return classifier_->get_batch_size_multiplier(); }
  /// Returns the number of words that fills the device. Split longer inputs into calls of this size to bound memory.
  [[nodiscard]] size_t get_batch_word_count(const Explainer& explainer) const;

  /// The id of a record is the position of its text, from 1.
  [[nodiscard]] std::vector<Explanation> predict(std::span<const std::string> texts) const;
  [[nodiscard]] std::vector<Explanation> explain(std::span<const std::string> texts, const Explainer& explainer) const;
  /// The id of a record is that of its post.
  [[nodiscard]] std::vector<Explanation> explain(std::span<const Post> posts, const Explainer& explainer) const;

  /// Records the model's outputs in `journal`, which must outlive all later calls.
  void use_journal(Journal& journal);

  /// Returns `callback(classifier)`, with exclusive access to the classifier. `callback` must not call the pipeline.
  auto run_with_classifier(const auto& callback) const {
    const std::scoped_lock lock(mutex_);
    return callback(*classifier_);
  }

 private:
  /// Guards the non-const members of `classifier_`, which update its caches.
  mutable std::mutex mutex_;
  std::unique_ptr<Classifier> classifier_;
};

}  // namespace xmutest
