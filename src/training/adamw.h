#pragma once

#include "runtime/backend.h"
#include "runtime/weight_source.h"

namespace xmutest {

/// AdamW with global gradient norm clipping. Biases and normalization weights have no weight decay.
class AdamW {
 public:
  struct Hyperparameters {
    double weight_decay = 0;
    /// 0 disables clipping.
    double max_grad_norm = 0;
    /// A parameter's learning rate is multiplied by pow(layer_decay, parameter.depth).
    double layer_decay = 1;
  };

  AdamW(std::vector<Parameter> parameters, Hyperparameters hyperparameters, const Backend& backend);

  /// The gradient of parameter i is the sum of `gradient_shards[i]`. Returns the gradient norm before clipping. If that
  /// is not finite, the step is skipped.
  double step(const std::vector<std::vector<Tensor>>& gradient_shards, double learning_rate);

  /// Returns the master weights and both moment estimates by name. The tensors alias the optimizer's state.
  [[nodiscard]] std::vector<std::pair<std::string, Tensor>> get_state_dict() const;
  /// Resumes at `step_count`, after a checkpoint has been copied into the tensors of `get_state_dict`.
  void resume(int64_t step_count);

 private:
  [[nodiscard]] double get_learning_rate(const Parameter& parameter, double learning_rate) const;
  [[nodiscard]] double get_weight_decay(const Parameter& parameter) const;
  void apply_aten_update(const std::vector<Tensor>& gradients, double learning_rate);

  std::vector<Parameter> parameters_;
  std::vector<Tensor> exp_avgs_, exp_avg_sqs_;
  Hyperparameters hyperparameters_;
  bool use_cpu_kernels_;
  int64_t step_count_ = 0;
};

}  // namespace xmutest
