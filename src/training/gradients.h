#pragma once

#include "layers/sequence_model.h"

namespace xmutest {

/// The gradient of a batch's mean loss, as one unreduced shard per worker.
struct Gradients {
  /// [parameter][shard]. A parameter's gradient is the sum of its shards, which are dense and have its dtype.
  std::vector<std::vector<Tensor>> shards;
  /// Means over the batch.
  double class_loss = 0;
  double rationale_loss = 0;
};

/// Splits `batch` into micro-batches across the workers and accumulates their gradients. `make_seed_generator` maps a
/// micro-batch index to its dropout seed generator; if it is null, dropout is disabled.
Gradients compute_gradients(const SequenceModel& model, std::span<const Example* const> batch,
                            const Objective& objective,
                            const std::function<SeedGenerator(size_t)>& make_seed_generator);

}  // namespace xmutest
