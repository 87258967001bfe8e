#include "rnn.h"

#include <cmath>

namespace xmutest {
namespace {

using Pooling = RnnClassifierConfig::Pooling;

constexpr int64_t kEmbeddingSize = 128;
constexpr int64_t kFilterCount = 128;
constexpr int64_t kMinKernelSize = 3;
constexpr int64_t kMaxKernelSize = 5;

/// Returns each row's sequence index. Padding rows get the sequence count.
Tensor make_segment_ids(const PackedBatch& batch, at::Device device) {
  const std::vector<int64_t>& cu_seqlens = batch.inner_layer_layout.cu_seqlens_k;
  std::vector<int64_t> segment_ids;
  for (size_t sequence_index = 1; sequence_index < cu_seqlens.size(); ++sequence_index)
    segment_ids.resize(static_cast<size_t>(cu_seqlens[sequence_index]), static_cast<int64_t>(sequence_index) - 1);
  segment_ids.resize(batch.ids.size(), std::ssize(cu_seqlens) - 1);
  return make_index_tensor(segment_ids, device);
}

Tensor gather_final_states(const Tensor& x, std::span<const int64_t> cu_seqlens, bool bidirectional) {
  Tensor last_token_states = x.index_select(0, make_index_tensor(cu_seqlens.subspan(1), x.device()) - 1);
  if (!bidirectional) return last_token_states;
  const Tensor first_token_states =
      x.index_select(0, make_index_tensor(cu_seqlens.first(cu_seqlens.size() - 1), x.device()));
  return at::cat({last_token_states.chunk(2, 1)[0], first_token_states.chunk(2, 1)[1]}, 1);
}

/// Returns each column's maximum over each sequence: [sequences, columns]. Only those elements get a gradient.
Tensor compute_segment_max(const Tensor& x, std::span<const int64_t> cu_seqlens) {
  const Tensor cpu_input = x.detach().to(at::kCPU, at::kFloat);
  const Tensor argmax_rows = at::empty({std::ssize(cu_seqlens) - 1, x.size(1)}, at::kInt);
  std::vector<float> max_values;
  for (size_t sequence_index = 0; sequence_index + 1 < cu_seqlens.size(); ++sequence_index) {
    max_values.assign(static_cast<size_t>(x.size(1)), -HUGE_VALF);
    int32_t* argmax_row = argmax_rows.data_ptr<int32_t>() + sequence_index * max_values.size();
    std::fill_n(argmax_row, max_values.size(), cu_seqlens[sequence_index]);
    for (int64_t row = cu_seqlens[sequence_index]; row < cu_seqlens[sequence_index + 1]; ++row) {
      const float* row_values = cpu_input.const_data_ptr<float>() + row * x.size(1);
#pragma omp simd
      for (size_t j = 0; j < max_values.size(); ++j) {
        const float current_max = max_values[j];
        argmax_row[j] = row_values[j] > current_max ? static_cast<int32_t>(row) : argmax_row[j];
        max_values[j] = row_values[j] > current_max ? row_values[j] : current_max;
      }
    }
  }
  return x.gather(0, argmax_rows.to(x.device(), at::kLong));
}

Tensor pool_with_attention(const Tensor& x, const Tensor& query, const PackedBatch& batch) {
  const std::vector<int64_t>& cu_seqlens = batch.inner_layer_layout.cu_seqlens_k;
  const Tensor segment_ids = make_segment_ids(batch, x.device()).slice(0, 0, cu_seqlens.back());
  const Tensor token_states = x.slice(0, 0, cu_seqlens.back());
  const Tensor scores = token_states.mv(query[0]).unsqueeze(1);
  const Tensor weights = (scores - compute_segment_max(scores.detach(), cu_seqlens).index_select(0, segment_ids)).exp();
  const auto sum_segments = [&](const Tensor& rows) {
    return rows.new_zeros({std::ssize(cu_seqlens) - 1, rows.size(1)}).index_add_(0, segment_ids, rows);
  };
  return sum_segments(weights * token_states) / sum_segments(weights);
}

}  // namespace

RnnClassifier::RnnClassifier(const RnnClassifierConfig& config, const Input& input, int64_t num_labels,
                             const WeightSource& source, const Backend& backend, bool trainable)
    : SequenceModel(backend, {.max_inference_tokens = 1536, .max_training_tokens = 8192},
                    {.max_inference_tokens = 32768, .max_training_tokens = 32768}),
      config_(config),
      frozen_encoder_(input.frozen_encoder) {
  WeightLoader backbone_loader(source, backend, trainable);
  WeightLoader head_loader(source, backend.with_fp32(), trainable);
  int64_t feature_size = frozen_encoder_ ? frozen_encoder_->encoder().hparams().hidden_size : kEmbeddingSize;
  if (!frozen_encoder_)
    word_embeddings_ = backbone_loader.load_tensor("reader.embeddings.weight", {input.vocab_size, feature_size});
  for (const RnnClassifierConfig::LstmConfig& layer : config.lstm_layers) {
    lstms_.emplace_back(backbone_loader, "reader.lstm." + std::to_string(lstms_.size()), feature_size, layer, backend);
    feature_size = layer.hidden_size * (layer.bidirectional ? 2 : 1);
  }
  if (config.pooling == Pooling::convolution) {
    for (int64_t kernel_size = kMinKernelSize; kernel_size <= kMaxKernelSize; ++kernel_size)
      convolutions_.push_back(backbone_loader.load_linear("reader.filters." + std::to_string(kernel_size), kFilterCount,
                                                          kernel_size * feature_size));
    feature_size = kFilterCount * std::ssize(convolutions_);
  }
  if (config.pooling == Pooling::attention)
    attention_query_ = head_loader.load_tensor("reader.attention.weight", {1, feature_size});
  if (config.dense_size > 0)
    dense_ = head_loader.load_linear("reader.dense", config.dense_size, std::exchange(feature_size, config.dense_size));
  output_ = head_loader.load_linear("reader.output", num_labels, feature_size);
  add_parameters(backbone_loader.parameters, 0);
  add_parameters(head_loader.parameters, 0);
}

// A kernel starts at each token, and each sequence is zero-padded on the right.
Tensor RnnClassifier::convolve_and_pool(const Tensor& x, const PackedBatch& batch) const {
  const Tensor segment_ids = at::constant_pad_nd(make_segment_ids(batch, x.device()), {0, kMaxKernelSize}, -1);
  const Tensor padded_input = at::constant_pad_nd(x.to(backend().dtype), {0, 0, 0, kMaxKernelSize});
  std::vector<Tensor> shifted_inputs;
  std::vector<Tensor> features;
  for (int64_t shift = 0; shift < kMaxKernelSize; ++shift) {
    const Tensor is_same_segment = segment_ids.narrow(0, shift, x.size(0)) == segment_ids.narrow(0, 0, x.size(0));
    shifted_inputs.push_back(padded_input.narrow(0, shift, x.size(0)) *
                             is_same_segment.to(padded_input.scalar_type()).unsqueeze(1));
    if (std::ssize(shifted_inputs) < kMinKernelSize) continue;
    features.push_back(compute_segment_max(convolutions_[features.size()](at::cat(shifted_inputs, 1)),
                                           batch.inner_layer_layout.cu_seqlens_k));
  }
  return at::cat(features, 1).to(at::kFloat).relu();
}

Tensor RnnClassifier::compute_pooled_states(std::span<const Sequence> sequences,
                                            const SeedGenerator& seed_generator) const {
  const PackedBatch batch(sequences, backend(), /*row_multiple=*/64);
  Tensor x = frozen_encoder_ ? frozen_encoder_->compute_hidden_states(sequences, std::ssize(batch.ids))
                             : at::embedding(word_embeddings_, make_index_tensor(batch.ids, backend().device), -1,
                                             false, /*sparse=*/true);
  for (size_t i = 0; i < lstms_.size(); ++i)
    x = lstms_[i](apply_dropout(x, make_dropout_params(config_.lstm_layers[i].dropout, seed_generator), backend()),
                  batch.inner_layer_layout);
  if (config_.pooling == Pooling::convolution) return convolve_and_pool(x, batch);
  if (config_.pooling == Pooling::attention) return pool_with_attention(x.to(at::kFloat), attention_query_, batch);
  return gather_final_states(x, batch.inner_layer_layout.cu_seqlens_k, config_.lstm_layers.back().bidirectional);
}

Tensor RnnClassifier::compute_logits(std::span<const Sequence> sequences, const SeedGenerator& seed_generator) const {
  const Tensor pooled_states = compute_pooled_states(sequences, seed_generator);
  const Tensor x = apply_dropout(pooled_states, make_dropout_params(config_.dropout, seed_generator), backend());
  return output_(config_.dense_size > 0 ? dense_(x).relu() : x);
}

std::vector<std::vector<double>> RnnClassifier::compute_pooled_outputs(std::span<const Sequence> sequences) const {
  std::vector<std::vector<double>> pooled_outputs(sequences.size());
  for_each_micro_batch(*this, sequences,
                       [&](std::span<const Sequence> micro_batch, std::span<const size_t> sequence_indices) {
                         append_rows(compute_pooled_states(micro_batch, nullptr), sequence_indices, pooled_outputs);
                       });
  return pooled_outputs;
}

}  // namespace xmutest
