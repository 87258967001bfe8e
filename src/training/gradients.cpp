#include "gradients.h"

#include <torch/csrc/autograd/autograd.h>

namespace xmutest {
namespace {

struct WorkerGradients {
  variable_list gradients;
  double class_loss = 0;
  double rationale_loss = 0;

  void accumulate(variable_list new_gradients) {
    if (gradients.empty()) {
      gradients = std::move(new_gradients);
      return;
    }
    for (size_t i = 0; i < new_gradients.size(); ++i) gradients[i].add_(new_gradients[i]);
  }
};

}  // namespace

Gradients compute_gradients(const SequenceModel& model, std::span<const Example* const> batch,
                            const Objective& objective,
                            const std::function<SeedGenerator(size_t)>& make_seed_generator) {
  // Each worker holds a full gradient buffer, so above this count one worker uses all cores for each micro-batch.
  constexpr int64_t kMaxWorkerCount = 4;
  std::vector<Sequence> sequences;
  for (const Example* example : batch) sequences.push_back({.ids = example->ids});
  int64_t worker_count = model.backend().get_worker_count(count_tokens(sequences));
  if (worker_count > kMaxWorkerCount) worker_count = 1;
  const auto micro_batches =
      partition_batches(sequences, model.batch_limits().max_training_tokens / worker_count, worker_count);
  variable_list parameter_values;
  for (const Parameter& parameter : model.parameters()) parameter_values.push_back(parameter.value);
  const auto example_count = static_cast<double>(batch.size());
  double total_weight = 0;
  for (const Example* example : batch) {
    total_weight += objective.class_weights.empty() ? 1 : objective.class_weights[static_cast<size_t>(example->label)];
  }

  std::vector<WorkerGradients> all_worker_gradients(static_cast<size_t>(worker_count));
  parallel_for_each(all_worker_gradients.size(), worker_count, [&](size_t worker_index) {
    const at::AutoGradMode enable_grad(true);
    WorkerGradients& worker_gradients = all_worker_gradients[worker_index];
    for (size_t batch_index = worker_index; batch_index < micro_batches.size();
         batch_index += all_worker_gradients.size()) {
      const SeedGenerator seed_generator = make_seed_generator ? make_seed_generator(batch_index) : nullptr;
      run_with_oom_retry(model.backend(), sequences, micro_batches[batch_index],
                         [&](auto /*micro_batch*/, std::span<const size_t> sequence_indices) {
                           std::vector<const Example*> examples;
                           for (const size_t example_index : sequence_indices) examples.push_back(batch[example_index]);
                           const Losses losses = model.compute_losses(examples, objective, seed_generator);
                           const Tensor loss =
                               (objective.rationale_loss_weight * losses.rationale_loss +
                                objective.get_class_loss_weight() * example_count / total_weight * losses.class_loss) /
                               example_count;
                           worker_gradients.accumulate(torch::autograd::grad({loss}, parameter_values));
                           worker_gradients.class_loss += losses.class_loss.item<double>() / total_weight;
                           worker_gradients.rationale_loss += losses.rationale_loss.item<double>() / example_count;
                         });
    }
  });

  Gradients batch_gradients{.shards = std::vector<std::vector<Tensor>>(parameter_values.size())};
  for (const WorkerGradients& worker_gradients : all_worker_gradients) {
    batch_gradients.class_loss += worker_gradients.class_loss;
    batch_gradients.rationale_loss += worker_gradients.rationale_loss;
    for (size_t i = 0; i < worker_gradients.gradients.size(); ++i) {
      const Tensor& gradient = worker_gradients.gradients[i];
      if (!gradient.is_sparse()) {
        batch_gradients.shards[i].push_back(gradient.contiguous());
        continue;
      }
      if (batch_gradients.shards[i].empty()) batch_gradients.shards[i].push_back(at::zeros_like(parameter_values[i]));
      batch_gradients.shards[i][0].index_add_(0, gradient._indices()[0], gradient._values());
    }
  }
  return batch_gradients;
}

}  // namespace xmutest
