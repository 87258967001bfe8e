#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/dropout.h"
#include "runtime/packed_batch.h"
#include "runtime/weight_source.h"
#include "xmutest/runtime/objective.h"

namespace xmutest {

/// A tokenized training example.
struct Example {
  std::vector<int32_t> ids;
  int64_t label = 0;
  /// The rationale target of each token, in [0, 1]. Empty if the example has no rationale supervision.
  std::vector<float> token_labels;
};

/// Scalar losses, summed over the examples. Class weights are applied; the rationale loss weight is not.
struct Losses {
  Tensor class_loss;
  Tensor rationale_loss;
};

/// A model that maps token ids to class logits. Sequences must be sorted by descending length.
class SequenceModel {
 public:
  /// The maximum token counts of a micro-batch.
  struct BatchLimits {
    /// On a CPU, small enough that a micro-batch's activations stay in one core's cache.
    int64_t max_inference_tokens = 384;
    /// The total over all workers. For an encoder, a second micro-batch needs a second gradient buffer, which is as
    /// large as the activations of 600 tokens.
    int64_t max_training_tokens = 2560;
  };

  virtual ~SequenceModel() = default;

  /// Returns [batch_size, num_labels]. A null `seed_generator` disables dropout.
  [[nodiscard]] virtual Tensor compute_logits(std::span<const Sequence> sequences,
                                              const SeedGenerator& seed_generator) const = 0;
  /// The default implementation computes only the class loss, and a rationale loss of 0.
  [[nodiscard]] virtual Losses compute_losses(std::span<const Example* const> examples, const Objective& objective,
                                              const SeedGenerator& seed_generator) const;

  [[nodiscard]] const Backend& backend() const { return backend_; }
  [[nodiscard]] BatchLimits batch_limits() const { return batch_limits_; }
  /// Empty unless the model is trainable.
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }

 protected:
  SequenceModel(const Backend& backend, BatchLimits cpu_limits, BatchLimits gpu_limits)
      : backend_(backend), batch_limits_(backend.device.is_cpu() ? cpu_limits : gpu_limits) {}
  SequenceModel(const SequenceModel&) = default;
  SequenceModel& operator=(const SequenceModel&) = default;

  void add_parameters(std::span<const Parameter> new_parameters, int64_t depth);

 private:
  Backend backend_;
  BatchLimits batch_limits_;
  std::vector<Parameter> parameters_;
};

/// Returns the cross-entropy of `logits` [batch_size, num_labels], weighted by class and summed over `examples`.
Tensor compute_class_loss(const Tensor& logits, std::span<const Example* const> examples, const Objective& objective);

/// Receives a micro-batch, sorted by descending length, and the indices of its sequences in the whole input.
using MicroBatchCallback = std::function<void(std::span<const Sequence>, std::span<const size_t>)>;

/// Calls `callback` for the sequences at `sequence_indices`. If the device runs out of memory, retries with
/// successively smaller micro-batches, so a `callback` that throws must have no side effects.
void run_with_oom_retry(const Backend& backend, std::span<const Sequence> sequences,
                        std::span<const size_t> sequence_indices, const MicroBatchCallback& callback);

/// Partitions `sequences` into micro-batches sized for the device, and calls `callback` for them in parallel, with
/// gradients disabled.
void for_each_micro_batch(const SequenceModel& model, std::span<const Sequence> sequences,
                          const MicroBatchCallback& callback);

/// Appends row i of `batch_rows` [batch_size, n] to `outputs[sequence_indices[i]]`.
void append_rows(const Tensor& batch_rows, std::span<const size_t> sequence_indices,
                 std::span<std::vector<double>> outputs);
/// Like `append_rows`, for the softmax of `logits` [batch_size, num_labels].
void append_probabilities(const Tensor& logits, std::span<const size_t> sequence_indices,
                          std::span<std::vector<double>> outputs);

/// Returns the class probabilities of each sequence.
std::vector<std::vector<double>> predict(const SequenceModel& model, std::span<const Sequence> sequences);

}  // namespace xmutest
