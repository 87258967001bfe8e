#include "adamw.h"

#include <cmath>
#include <map>
#include <numeric>

#include "ops/simd.h"

// An optimizer step is memory-bound, so the CPU kernel fuses shard summation, clipping, the update and the cast.
namespace xmutest {
namespace {

constexpr float kBeta1 = 0.9F;
constexpr float kBeta2 = 0.999F;
constexpr float kEpsilon = 1e-8F;
constexpr int64_t kBlockSize = 512;

/// The scalar coefficients of one parameter's update.
struct UpdateFactors {
  float gradient_scale;
  float weight_scale;
  float step_size;
  float inverse_sqrt_bias_correction;
};

/// Calls `callback(offset, element_count, gradient)` for each block of a parameter, where `gradient` is the sum of
/// `gradient_shards` over the block.
template <class T, class Callback>
void for_each_block(const std::vector<Tensor>& gradient_shards, const Callback& callback) {
  const int64_t parameter_size = gradient_shards[0].numel();
  std::vector<const T*> shard_pointers;
  shard_pointers.reserve(gradient_shards.size());
  for (const Tensor& shard : gradient_shards) shard_pointers.push_back(get_data_pointer<T>(shard));
  parallel_for_simd((parameter_size + kBlockSize - 1) / kBlockSize, kBlockSize, [&](int64_t begin, int64_t end) {
    for (int64_t offset = begin * kBlockSize; offset < end * kBlockSize; offset += kBlockSize) {
      const int64_t element_count = std::min(kBlockSize, parameter_size - offset);
      std::array<float, kBlockSize> block{};
      float* sum = block.data();
      for (const T* shard_data : shard_pointers) {
        for (int64_t i = 0; i < element_count; ++i) sum[i] += to_float(shard_data[offset + i]);
      }
      callback(offset, element_count, sum);
    }
  });
}

double compute_squared_norm(const std::vector<Tensor>& gradient_shards) {
  // One partial sum per block, so that the result does not depend on the thread count.
  std::vector<float> block_sums(static_cast<size_t>(gradient_shards[0].numel() / kBlockSize + 1));
  dispatch_dtype(gradient_shards[0], [&]<class T>(T /*type_tag*/) {
    for_each_block<T>(gradient_shards, [&](int64_t offset, int64_t element_count, const float* gradient) {
      block_sums[static_cast<size_t>(offset / kBlockSize)] =
          sum_terms(element_count, [=](int64_t i) { return gradient[i] * gradient[i]; });
    });
  });
  return std::accumulate(block_sums.begin(), block_sums.end(), 0.0);
}

void apply_fused_update(const Parameter& parameter, const std::vector<Tensor>& gradient_shards, const Tensor& exp_avg,
                        const Tensor& exp_avg_sq, UpdateFactors factors) {
  dispatch_dtype(parameter.value, [&]<class T>(T /*type_tag*/) {
    T* values = get_data_pointer<T>(parameter.value);
    auto* weights = get_data_pointer<float>(parameter.master);
    T* exp_avgs = get_data_pointer<T>(exp_avg);
    auto* exp_avg_sqs = get_data_pointer<float>(exp_avg_sq);
    for_each_block<T>(gradient_shards, [=](int64_t offset, int64_t element_count, const float* gradient) {
#pragma omp simd
      for (int64_t i = offset; i < offset + element_count; ++i) {
        const float g = gradient[i - offset] * factors.gradient_scale;
        const float m = kBeta1 * to_float(exp_avgs[i]) + (1 - kBeta1) * g;
        const float v = kBeta2 * exp_avg_sqs[i] + (1 - kBeta2) * g * g;
        const float w = weights[i] * factors.weight_scale -
                        factors.step_size * m / (std::sqrt(v) * factors.inverse_sqrt_bias_correction + kEpsilon);
        // Flushed to zero, since the exp_avg of a rare token's embedding would decay into slow denormals.
        exp_avgs[i] = from_float<T>(std::abs(m) < 1e-30F ? 0.0F : m);
        exp_avg_sqs[i] = v;
        weights[i] = w;
        if constexpr (!std::is_same_v<T, float>) values[i] = from_float<T>(w);
      }
    });
  });
}

Tensor sum_shards(const std::vector<Tensor>& gradient_shards) {
  Tensor sum = gradient_shards[0].to(at::kFloat);
  for (size_t i = 1; i < gradient_shards.size(); ++i) sum = sum + gradient_shards[i];
  return sum;
}

}  // namespace

AdamW::AdamW(std::vector<Parameter> parameters, Hyperparameters hyperparameters, const Backend& backend)
    : parameters_(std::move(parameters)), hyperparameters_(hyperparameters), use_cpu_kernels_(backend.use_cpu_kernels) {
  for (const Parameter& parameter : parameters_) {
    // exp_avg averages about ten gradients, so their dtype suffices. The far smaller updates of exp_avg_sq need fp32.
    exp_avgs_.push_back(at::zeros_like(use_cpu_kernels_ ? parameter.value : parameter.master));
    exp_avg_sqs_.push_back(at::zeros_like(parameter.master));
  }
}

std::vector<std::pair<std::string, Tensor>> AdamW::get_state_dict() const {
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const std::string& name = parameters_[i].names[0];
    tensors.insert(
        tensors.end(),
        {{name, parameters_[i].master}, {name + ".mean", exp_avgs_[i]}, {name + ".variance", exp_avg_sqs_[i]}});
  }
  return tensors;
}

void AdamW::resume(int64_t step_count) {
  const at::NoGradGuard no_grad;
  step_count_ = step_count;
  for (const Parameter& parameter : parameters_) parameter.value.copy_(parameter.master);
}

double AdamW::get_learning_rate(const Parameter& parameter, double learning_rate) const {
  return learning_rate * std::pow(hyperparameters_.layer_decay, parameter.depth);
}

double AdamW::get_weight_decay(const Parameter& parameter) const {
  return parameter.master.dim() > 1 ? hyperparameters_.weight_decay : 0;
}

// One kernel launch for each group of parameters with the same learning rate and weight decay.
void AdamW::apply_aten_update(const std::vector<Tensor>& gradients, double learning_rate) {
  struct ParameterGroup {
    std::vector<Tensor> weights, gradients, exp_avgs, exp_avg_sqs;
  };
  std::map<std::pair<double, double>, ParameterGroup> groups;
  std::vector<Tensor> compute_weights;
  std::vector<Tensor> master_weights;
  for (size_t i = 0; const Parameter& parameter : parameters_) {
    ParameterGroup& group = groups[{get_learning_rate(parameter, learning_rate), get_weight_decay(parameter)}];
    group.weights.push_back(parameter.master);
    group.gradients.push_back(gradients[i]);
    group.exp_avgs.push_back(exp_avgs_[i]);
    group.exp_avg_sqs.push_back(exp_avg_sqs_[i++]);
    if (parameter.value.scalar_type() == at::kFloat) continue;
    compute_weights.push_back(parameter.value);
    master_weights.push_back(parameter.master);
  }
  const Tensor step_count = at::full({}, step_count_, gradients[0].options());
  for (const auto& [group_key, group] : groups) {
    at::_fused_adamw_(group.weights, group.gradients, group.exp_avgs, group.exp_avg_sqs, {},
                      std::vector(group.weights.size(), step_count), group_key.first, kBeta1, kBeta2, group_key.second,
                      kEpsilon,
                      /*amsgrad=*/false, /*maximize=*/false);
  }
  if (!compute_weights.empty()) at::_foreach_copy_(compute_weights, master_weights);
}

double AdamW::step(const std::vector<std::vector<Tensor>>& gradient_shards, double learning_rate) {
  const at::NoGradGuard no_grad;
  std::vector<Tensor> gradients;
  double squared_norm = 0;
  for (const auto& gradient : gradient_shards) {
    if (use_cpu_kernels_) {
      squared_norm += compute_squared_norm(gradient);
    } else {
      gradients.push_back(sum_shards(gradient));
    }
  }
  const double gradient_norm =
      use_cpu_kernels_ ? std::sqrt(squared_norm) : at::stack(at::_foreach_norm(gradients)).norm().item<double>();
  if (!std::isfinite(gradient_norm)) return gradient_norm;

  const auto step_count = static_cast<double>(++step_count_);
  const double clip_coefficient =
      hyperparameters_.max_grad_norm > 0 ? std::min(1.0, hyperparameters_.max_grad_norm / (gradient_norm + 1e-6)) : 1;
  if (!use_cpu_kernels_) {
    apply_aten_update(at::_foreach_mul(gradients, clip_coefficient), learning_rate);
    return gradient_norm;
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const double parameter_learning_rate = get_learning_rate(parameters_[i], learning_rate);
    apply_fused_update(
        parameters_[i], gradient_shards[i], exp_avgs_[i], exp_avg_sqs_[i],
        {.gradient_scale = static_cast<float>(clip_coefficient),
         .weight_scale = static_cast<float>(1 - parameter_learning_rate * get_weight_decay(parameters_[i])),
         .step_size = static_cast<float>(parameter_learning_rate / (1 - std::pow(kBeta1, step_count))),
         .inverse_sqrt_bias_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(kBeta2, step_count)))});
  }
  return gradient_norm;
}

}  // namespace xmutest
