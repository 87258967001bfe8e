#include "sequence_model.h"

namespace xmutest {

Losses SequenceModel::compute_losses(std::span<const Example* const> examples, const Objective& objective,
                                     const SeedGenerator& seed_generator) const {
  std::vector<Sequence> sequences;
  for (const Example* example : examples) sequences.push_back({.ids = example->ids});
  const Tensor cross_entropy = compute_class_loss(compute_logits(sequences, seed_generator), examples, objective);
  return {.class_loss = cross_entropy, .rationale_loss = at::zeros_like(cross_entropy)};
}

void SequenceModel::add_parameters(std::span<const Parameter> new_parameters, int64_t depth) {
  for (const Parameter& parameter : new_parameters) parameters_.emplace_back(parameter).depth = depth;
}

Tensor compute_class_loss(const Tensor& logits, std::span<const Example* const> examples, const Objective& objective) {
  std::vector<int64_t> labels;
  for (const Example* example : examples) labels.push_back(example->label);
  const at::Device device = logits.device();
  const Tensor class_weights =
      objective.class_weights.empty() ? Tensor() : at::tensor(objective.class_weights).to(device);
  return at::cross_entropy_loss(logits, make_index_tensor(labels, device), class_weights, at::Reduction::Sum);
}

void run_with_oom_retry(const Backend& backend, std::span<const Sequence> sequences,
                        std::span<const size_t> sequence_indices, const MicroBatchCallback& callback) {
  while (!sequence_indices.empty()) {
    std::vector<Sequence> micro_batch;
    int64_t token_count = 0;
    const int64_t max_tokens = backend.token_limit->get_max_tokens();
    for (const size_t index : sequence_indices) {
      if (!micro_batch.empty() && token_count + std::ssize(sequences[index].ids) > max_tokens) break;
      token_count += std::ssize(micro_batch.emplace_back(sequences[index]).ids);
    }
    try {
      callback(micro_batch, sequence_indices.first(micro_batch.size()));
      sequence_indices = sequence_indices.subspan(micro_batch.size());
      backend.token_limit->record_success();
    } catch (const c10::OutOfMemoryError& error) {
      if (micro_batch.size() == 1) {
        throw std::runtime_error(c10::str("out of memory on ", backend.device, " with one sequence of ", token_count,
                                          " tokens: ", error.what_without_backtrace()));
      }
      backend.token_limit->record_out_of_memory(token_count);
    }
  }
}

void for_each_micro_batch(const SequenceModel& model, std::span<const Sequence> sequences,
                          const MicroBatchCallback& callback) {
  const int64_t worker_count = model.backend().get_worker_count(count_tokens(sequences));
  const auto micro_batches = partition_batches(sequences, model.batch_limits().max_inference_tokens, worker_count);
  parallel_for_each(micro_batches.size(), worker_count, [&](size_t batch_index) {
    const at::NoGradGuard no_grad;
    run_with_oom_retry(model.backend(), sequences, micro_batches[batch_index], callback);
  });
}

void append_rows(const Tensor& batch_rows, std::span<const size_t> sequence_indices,
                 std::span<std::vector<double>> outputs) {
  const Tensor cpu_rows = batch_rows.to(at::kCPU, at::kDouble).contiguous();
  const auto* row_data = cpu_rows.const_data_ptr<double>();
  for (const size_t index : sequence_indices) {
    outputs[index].insert(outputs[index].end(), row_data, row_data + cpu_rows.size(1));
    row_data += cpu_rows.size(1);
  }
}

void append_probabilities(const Tensor& logits, std::span<const size_t> sequence_indices,
                          std::span<std::vector<double>> outputs) {
  append_rows(logits.to(at::kCPU, at::kDouble).softmax(1), sequence_indices, outputs);
}

std::vector<std::vector<double>> predict(const SequenceModel& model, std::span<const Sequence> sequences) {
  std::vector<std::vector<double>> probabilities(sequences.size());
  for_each_micro_batch(
      model, sequences, [&](std::span<const Sequence> micro_batch, std::span<const size_t> sequence_indices) {
        append_probabilities(model.compute_logits(micro_batch, nullptr), sequence_indices, probabilities);
      });
  return probabilities;
}

}  // namespace xmutest
