#include <ATen/CPUGeneratorImpl.h>

#include <mutex>

#include "layers/weight_loader.h"
#include "runtime/packed_batch.h"
#include "stored_weights.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

class RandomWeights final : public WeightSource {
 public:
  explicit RandomWeights(uint64_t seed) : random_(seed) {}

  [[nodiscard]] Tensor read(const std::string& name, at::IntArrayRef shape) const override {
    if (shape.size() == 1) return name.ends_with("LayerNorm.weight") ? at::ones(shape) : at::zeros(shape);
    if (name.ends_with(kLoraBSuffix)) return at::zeros(shape);
    const uint64_t seed = random_.fork(std::stoull(compute_sha256(name).substr(0, 16), nullptr, 16)).next();
    const at::Generator generator = at::detail::createCPUGenerator(seed);
    const auto sample_uniform = [&](double bound) { return at::empty(shape).uniform_(-bound, bound, generator); };
    if (name.ends_with(kLoraASuffix)) return sample_uniform(1 / std::sqrt(shape[1]));
    if (name.starts_with("reader.embeddings.")) return sample_uniform(0.05);
    if (name.starts_with("reader.")) return sample_uniform(std::sqrt(6 / static_cast<double>(shape[0] + shape[1])));
    return at::empty(shape).normal_(0, 0.02, generator);
  }

  [[nodiscard]] Tensor read_rows(const std::string& name, at::IntArrayRef shape,
                                 std::span<const int64_t> row_indices) const override {
    const std::scoped_lock lock(mutex_);
    Tensor& embedding_table = embedding_tables_[name];
    if (!embedding_table.defined()) embedding_table = read(name, shape);
    return embedding_table.index_select(0, make_index_tensor(row_indices, at::kCPU));
  }

 private:
  Random random_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Tensor> embedding_tables_;
};

class LoraInitializedWeights final : public WeightSource {
 public:
  LoraInitializedWeights(std::shared_ptr<const WeightSource> source, uint64_t seed)
      : source_(std::move(source)), initializer_(seed) {}

  [[nodiscard]] Tensor read(const std::string& name, at::IntArrayRef shape) const override {
    return is_adapter_weight(name) ? initializer_.read(name, shape) : source_->read(name, shape);
  }

  [[nodiscard]] Tensor read_rows(const std::string& name, at::IntArrayRef shape,
                                 std::span<const int64_t> row_indices) const override {
    return source_->read_rows(name, shape, row_indices);
  }

 private:
  std::shared_ptr<const WeightSource> source_;
  RandomWeights initializer_;
};

}  // namespace

bool is_adapter_weight(const std::string& name) {
  return name.ends_with(kLoraASuffix) || name.ends_with(kLoraBSuffix);
}

std::shared_ptr<const WeightSource> make_random_weights(uint64_t seed) {
  return std::make_shared<RandomWeights>(seed);
}

std::shared_ptr<const WeightSource> add_lora_adapters(std::shared_ptr<const WeightSource> source, uint64_t seed) {
  return std::make_shared<LoraInitializedWeights>(std::move(source), seed);
}

}  // namespace xmutest
