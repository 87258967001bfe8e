#include "masked_lm_head.h"

#include <numeric>

namespace xmutest {
namespace {

/// Returns the mean, over the tokens of `query_windows` except each window's first and last, of the maximum cosine
/// similarity with any token of `key_windows`.
double compute_mean_max_cosine(std::span<const Tensor> query_windows, std::span<const Tensor> key_windows) {
  const auto normalize_rows = [](const Tensor& rows) { return rows / rows.norm(2, 1, /*keepdim=*/true); };
  std::vector<Tensor> scored_states;
  for (const Tensor& window : query_windows) scored_states.push_back(window.slice(0, 1, -1));
  const Tensor key_states = normalize_rows(at::cat(at::TensorList(key_windows.data(), key_windows.size())));
  return normalize_rows(at::cat(scored_states)).mm(key_states.t()).amax(1).mean().item<double>();
}

}  // namespace

MaskedLmHead::MaskedLmHead(const EncoderHparams& hparams, const WeightSource& source, const Backend& backend)
    : activation_(hparams.uses_tanh_gelu ? Activation::gelu_tanh : Activation::gelu) {
  constexpr int64_t kChunkSize = 4096;
  const Backend fp32_backend = backend.with_fp32();
  const int64_t embedding_size = hparams.get_embedding_size();
  WeightLoader loader(source, fp32_backend, false);
  dense_ = loader.load_linear("filler.dense", embedding_size, hparams.hidden_size);
  norm_ = loader.load_layer_norm("filler.norm", embedding_size, hparams.layer_norm_eps);
  const std::vector<Tensor> biases = loader.load_tensor("filler.bias", {hparams.vocab_size}).split(kChunkSize);
  output_chunks_.resize(biases.size());
  parallel_for_each(output_chunks_.size(), at::get_num_threads(), [&](size_t i) {
    std::vector<int64_t> ids(static_cast<size_t>(biases[i].size(0)));
    std::iota(ids.begin(), ids.end(), static_cast<int64_t>(i) * kChunkSize);
    const Tensor rows = source.read_rows(EncoderModel::kWordEmbeddingsName, {hparams.vocab_size, embedding_size}, ids);
    output_chunks_[i] = {rows.to(backend.device), biases[i].clone(), fp32_backend};
  });
}

Tensor MaskedLmHead::compute_logits(const Tensor& hidden_states) const {
  const at::NoGradGuard no_grad;
  const Tensor x = norm_(dense_(hidden_states, activation_));
  std::vector<Tensor> chunk_logits;
  chunk_logits.reserve(output_chunks_.size());
  for (const Linear& chunk : output_chunks_) chunk_logits.push_back(chunk(x));
  return at::cat(chunk_logits, 1);
}

double compute_bert_score_f1(std::span<const Tensor> candidate_windows, std::span<const Tensor> reference_windows) {
  if (candidate_windows[0].size(0) == 2 || reference_windows[0].size(0) == 2) return 0;
  const double precision = compute_mean_max_cosine(candidate_windows, reference_windows);
  const double recall = compute_mean_max_cosine(reference_windows, candidate_windows);
  return 2 * precision * recall / (precision + recall);
}

}  // namespace xmutest
