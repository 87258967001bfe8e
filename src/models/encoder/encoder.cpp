#include "encoder.h"

#include <numeric>

#include "ops/attention.h"

namespace xmutest {
namespace {

std::vector<int64_t> get_resident_ids(const EncoderHparams& hparams, const Backend& backend) {
  std::vector<int64_t> ids(backend.device.is_cpu() ? 0 : static_cast<size_t>(hparams.vocab_size));
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

TokenClassificationHead load_token_head(WeightLoader& loader, const EncoderHparams& hparams) {
  if (hparams.token_head_type == EncoderHparams::TokenHeadType::linear)
    return {.classifier = loader.load_linear("tagger.output", 1, hparams.hidden_size)};
  constexpr int64_t kGruHiddenSize = 128;
  TokenClassificationHead token_head;
  for (const std::string direction : {"l0", "l0_reverse"}) {
    token_head.gru_weights.insert(
        token_head.gru_weights.end(),
        {loader.load_tensor("tagger.gru.weight_ih_" + direction, {3 * kGruHiddenSize, hparams.hidden_size}),
         loader.load_tensor("tagger.gru.weight_hh_" + direction, {3 * kGruHiddenSize, kGruHiddenSize}),
         loader.load_tensor("tagger.gru.bias_ih_" + direction, {3 * kGruHiddenSize}),
         loader.load_tensor("tagger.gru.bias_hh_" + direction, {3 * kGruHiddenSize})});
  }
  token_head.classifier = loader.load_linear("tagger.output", 1, 2 * kGruHiddenSize);
  return token_head;
}

}  // namespace

BertEncoder::BertEncoder(const EncoderHparams& hparams, const std::shared_ptr<const WeightSource>& source,
                         const Backend& backend, const std::optional<std::vector<int64_t>>& trainable_token_ids)
    : EncoderModel(backend),
      hparams_(hparams),
      word_embeddings_(source, kWordEmbeddingsName, hparams.vocab_size, hparams.get_embedding_size(),
                       trainable_token_ids.value_or(get_resident_ids(hparams, backend)), backend.device) {
  const bool trainable = trainable_token_ids.has_value();
  const int64_t embedding_size = hparams.get_embedding_size();
  WeightLoader embedding_loader(*source, backend.with_fp32(), trainable, hparams.lora_config);
  embedding_loader.register_parameter(kWordEmbeddingsName, word_embeddings_.resident_weight());
  position_embeddings_ = embedding_loader.load_tensor("embeddings.position_embeddings.weight",
                                                      {hparams.max_position_embeddings, embedding_size});
  if (hparams.type_vocab_size > 0)
    token_type_embeddings_ = embedding_loader.load_tensor("embeddings.token_type_embeddings.weight",
                                                          {hparams.type_vocab_size, embedding_size});
  embedding_norm_ = embedding_loader.load_layer_norm("embeddings.LayerNorm", embedding_size, hparams.layer_norm_eps);
  if (hparams.has_factorized_embeddings())
    embedding_projection_ =
        embedding_loader.load_linear("encoder.embedding_hidden_mapping_in", hparams.hidden_size, embedding_size);
  collect_weights(embedding_loader, hparams.num_layers + 1);

  WeightLoader head_loader(*source, backend.with_fp32(), trainable);
  if (hparams.num_labels > 0) {
    head_dense_ = head_loader.load_linear("head.dense", hparams.hidden_size, hparams.hidden_size);
    head_output_ = head_loader.load_linear("head.output", hparams.num_labels, hparams.hidden_size);
  }
  if (hparams.token_head_type != EncoderHparams::TokenHeadType::none)
    token_head_ = load_token_head(head_loader, hparams);
  collect_weights(head_loader, 0);

  layers_.resize(hparams.shares_layer_weights ? 1 : static_cast<size_t>(hparams.num_layers));
  std::vector<WeightLoader> loaders(layers_.size(), WeightLoader(*source, backend, trainable, hparams.lora_config));
  parallel_for_each(layers_.size(), at::get_num_threads(), [&](size_t i) { layers_[i] = load_layer(loaders[i], i); });
  for (int64_t depth = std::ssize(layers_); const WeightLoader& loader : loaders) collect_weights(loader, depth--);
}

BertEncoder::Layer BertEncoder::load_layer(WeightLoader& loader, size_t layer_index) const {
  const std::string layer_name = "encoder.layer." + std::to_string(layer_index);
  const int64_t hidden_size = hparams_.hidden_size;
  const auto make_layer_spec = [&](const char* projection_name) {
    return WeightLoader::LayerSpec(layer_name + ".attention.self." + projection_name, hidden_size);
  };
  return {
      .qkv =
          loader.load_linear({make_layer_spec("query"), make_layer_spec("key"), make_layer_spec("value")}, hidden_size),
      .attention_output = loader.load_linear(layer_name + ".attention.output.dense", hidden_size, hidden_size),
      .up_proj = loader.load_linear(layer_name + ".intermediate.dense", hparams_.intermediate_size, hidden_size),
      .down_proj = loader.load_linear(layer_name + ".output.dense", hidden_size, hparams_.intermediate_size),
      .attention_norm =
          loader.load_layer_norm(layer_name + ".attention.output.LayerNorm", hidden_size, hparams_.layer_norm_eps),
      .output_norm = loader.load_layer_norm(layer_name + ".output.LayerNorm", hidden_size, hparams_.layer_norm_eps)};
}

void BertEncoder::collect_weights(const WeightLoader& loader, int64_t depth) {
  add_parameters(loader.parameters, depth);
  frozen_weights_.insert(frozen_weights_.end(), loader.frozen_weights.begin(), loader.frozen_weights.end());
}

void BertEncoder::for_each_layer_linear(void (Linear::*method)()) {
  parallel_for_each(layers_.size(), at::get_num_threads(), [&](size_t i) {
    Layer& layer = layers_[i];
    for (Linear* linear : {&layer.qkv, &layer.attention_output, &layer.up_proj, &layer.down_proj}) (linear->*method)();
  });
}

void BertEncoder::quantize(std::span<const Sequence> calibration_sequences) {
  const at::NoGradGuard no_grad;
  static_cast<void>(forward_tokens(PackedBatch(calibration_sequences, backend())));
  for_each_layer_linear(&Linear::quantize);
}

void BertEncoder::enable_input_gradients() {
  for_each_layer_linear(&Linear::enable_input_gradients);
  for (Linear* linear : {&embedding_projection_, &head_dense_, &head_output_}) linear->enable_input_gradients();
}

BertEncoder::Output BertEncoder::forward(const PackedBatch& batch, const Tensor& input_embeddings,
                                         const SeedGenerator& seed_generator) const {
  const auto apply_head_dropout = [&](const Tensor& x, double rate) {
    return apply_dropout(x, make_dropout_params(rate, seed_generator), backend());
  };
  Output output = encode(batch, input_embeddings, seed_generator, hparams_.num_layers);
  const Tensor first_token_states = output.hidden_states.index_select(0, batch.pooled_indices);
  const Tensor projected_states = head_dense_(apply_head_dropout(first_token_states, hparams_.head_input_dropout));
  const Tensor pooled_output = hparams_.head_activation == EncoderHparams::HeadActivation::relu
                                   ? projected_states.relu()
                                   : projected_states.tanh();
  output.logits = head_output_(apply_head_dropout(pooled_output, hparams_.head_dropout));
  return output;
}

BertEncoder::Output BertEncoder::encode(const PackedBatch& batch, const Tensor& input_embeddings,
                                        const SeedGenerator& seed_generator, int64_t layer_count) const {
  const auto make_dropout = [&](double rate) { return make_dropout_params(rate, seed_generator); };
  const auto project_add_norm = [&](const Linear& linear, const Tensor& x, const Tensor& residual,
                                    const LayerNorm& norm, double dropout_rate) {
    const Tensor y = linear(x, Activation::none, seed_generator);
    return add_layer_norm(y, residual, norm, make_dropout(dropout_rate), backend());
  };

  const Tensor token_embeddings =
      token_type_embeddings_.defined() ? input_embeddings + token_type_embeddings_[0] : input_embeddings;
  const Tensor embeddings =
      token_embeddings + position_embeddings_.index_select(0, batch.position_ids + hparams_.position_offset);
  HiddenStates x;
  x.fp32 = apply_dropout(embedding_norm_(embeddings), make_dropout(hparams_.hidden_dropout), backend());
  if (hparams_.has_factorized_embeddings()) x.fp32 = embedding_projection_(x.fp32, Activation::none, seed_generator);
  x.low_precision = x.fp32;
  Tensor qkv;
  for (int64_t layer_index = 0; layer_index < layer_count; ++layer_index) {
    const Layer& layer = layers_[static_cast<size_t>(layer_index) % layers_.size()];
    const bool is_last_layer = layer_index + 1 == layer_count;
    qkv = layer.qkv(x.low_precision, Activation::none, seed_generator);
    const Tensor attention_context =
        varlen_attention(qkv, is_last_layer ? batch.last_layer_layout : batch.inner_layer_layout, hparams_.num_heads,
                         make_dropout(hparams_.attention_dropout), backend());
    if (is_last_layer) x.fp32 = x.fp32.index_select(0, batch.output_indices);
    x = project_add_norm(layer.attention_output, attention_context, x.fp32, layer.attention_norm,
                         hparams_.attention_output_dropout);
    const Tensor intermediate_states = layer.up_proj(
        x.low_precision, hparams_.uses_tanh_gelu ? Activation::gelu_tanh : Activation::gelu, seed_generator);
    x = project_add_norm(layer.down_proj, intermediate_states, x.fp32, layer.output_norm, hparams_.hidden_dropout);
  }
  return {.hidden_states = x.fp32, .qkv = qkv};
}

}  // namespace xmutest
