#include "llama.h"

#include "ops/autograd_utils.h"
#include "ops/decoder_ops.h"

namespace xmutest {

LlamaModel::LlamaModel(const LlamaHparams& hparams, const std::shared_ptr<const WeightSource>& source,
                       const Backend& backend, std::vector<int32_t> prefix_ids, bool trainable)
    : SequenceModel(backend,
                    {.max_inference_tokens = hparams.lora_config.use_nf4 ? 1024 : 512, .max_training_tokens = 1536},
                    {.max_inference_tokens = 16384, .max_training_tokens = 4096}),
      hparams_(hparams),
      prefix_ids_(std::move(prefix_ids)),
      word_embeddings_(source, "model.embed_tokens.weight", hparams.vocab_size, hparams.hidden_size, {},
                       backend.device),
      layers_(static_cast<size_t>(hparams.num_layers)) {
  WeightLoader head_loader(*source, backend.with_fp32(), trainable);
  head_ = head_loader.load_linear({WeightLoader::LayerSpec(kDecoderHeadName, hparams.num_labels)}, hparams.hidden_size,
                                  /*has_bias=*/false);
  add_parameters(head_loader.parameters, 0);
  final_norm_ = WeightLoader(*source, backend, false).load_tensor("model.norm.weight", {hparams.hidden_size});

  // Each loading thread holds a layer's largest weight matrix in fp32, which is 0.5 GB in a 7B model.
  constexpr int kMaxLoadingThreads = 4;
  std::vector<WeightLoader> loaders(layers_.size(), WeightLoader(*source, backend, trainable, hparams.lora_config));
  parallel_for_each(layers_.size(), std::min(at::get_num_threads(), kMaxLoadingThreads), [&](size_t i) {
    using LayerSpec = WeightLoader::LayerSpec;
    const std::string layer_name = "model.layers." + std::to_string(i);
    const auto load_projection = [&](std::vector<LayerSpec> layer_specs, int64_t in_features) {
      for (LayerSpec& layer_spec : layer_specs) layer_spec.first = layer_name + "." + layer_spec.first + "_proj";
      return loaders[i].load_linear(layer_specs, in_features, /*has_bias=*/false);
    };
    const int64_t query_size = hparams.num_heads * hparams.head_dim;
    const int64_t key_size = hparams.num_key_value_heads * hparams.head_dim;
    layers_[i] = {
        .input_layernorm = loaders[i].load_tensor(layer_name + ".input_layernorm.weight", {hparams.hidden_size}),
        .post_attention_layernorm =
            loaders[i].load_tensor(layer_name + ".post_attention_layernorm.weight", {hparams.hidden_size}),
        .qkv = load_projection({LayerSpec("self_attn.q", query_size), LayerSpec("self_attn.k", key_size),
                                LayerSpec("self_attn.v", key_size)},
                               hparams.hidden_size),
        .attention_output = load_projection({LayerSpec("self_attn.o", hparams.hidden_size)}, query_size),
        .up_proj = load_projection(
            {LayerSpec("mlp.gate", hparams.intermediate_size), LayerSpec("mlp.up", hparams.intermediate_size)},
            hparams.hidden_size),
        .down_proj = load_projection({LayerSpec("mlp.down", hparams.hidden_size)}, hparams.intermediate_size)};
    for (const Parameter& parameter : loaders[i].parameters) layers_[i].parameters.push_back(parameter.value);
  });
  for (int64_t depth = hparams.num_layers; const WeightLoader& loader : loaders)
    add_parameters(loader.parameters, depth--);
  if (!trainable && !prefix_ids_.empty()) prefill_prefix();
}

void LlamaModel::prefill_prefix() {
  const at::NoGradGuard no_grad;
  const CausalBatch batch({}, false, std::array{Sequence{.ids = prefix_ids_}}, hparams_, backend());
  Tensor x = word_embeddings_.forward(batch.ids);
  for (Layer& layer : layers_) {
    Tensor qkv_output;
    x = run_layer(layer, x, batch, nullptr, &qkv_output);
    layer.prefix_cache = qkv_output.slice(0, 0, std::ssize(prefix_ids_));
  }
}

// After its attention, the last layer computes only each sequence's last token.
Tensor LlamaModel::run_layer(const Layer& layer, const Tensor& input, const CausalBatch& batch,
                             const SeedGenerator& seed_generator, Tensor* qkv_output) const {
  const auto apply_projection = [&](const Linear& projection, const Tensor& x) {
    return projection(x, Activation::none, seed_generator);
  };
  const auto apply_rms_norm = [&](const Tensor& x, const Tensor& scale) {
    return rms_norm(x, scale, hparams_.rms_norm_eps, backend());
  };
  const auto select_output_rows = [&](const Tensor& x) {
    return &layer == &layers_.back() ? x.index_select(0, batch.last_token_indices) : x;
  };
  const Tensor qkv =
      apply_rotary_embedding(apply_projection(layer.qkv, apply_rms_norm(input, layer.input_layernorm)), batch.cos_sin,
                             hparams_.num_heads + hparams_.num_key_value_heads, backend());
  if (qkv_output != nullptr) *qkv_output = qkv;
  const Tensor attention_context =
      batch.compute_attention(layer.prefix_cache.defined() ? at::cat({layer.prefix_cache, qkv}) : qkv);
  const Tensor x =
      select_output_rows(input) + apply_projection(layer.attention_output, select_output_rows(attention_context));
  return x + apply_projection(
                 layer.down_proj,
                 silu_and_mul(apply_projection(layer.up_proj, apply_rms_norm(x, layer.post_attention_layernorm)),
                              backend()));
}

Tensor LlamaModel::compute_logits(std::span<const Sequence> sequences, const SeedGenerator& seed_generator) const {
  const auto batch = std::make_shared<const CausalBatch>(prefix_ids_, layers_[0].prefix_cache.defined(), sequences,
                                                         hparams_, backend());
  Tensor x = word_embeddings_.forward(batch->ids);
  for (const Layer& layer : layers_) {
    // The layer's dropout depends only on `seed`, so that gradient checkpointing recomputes the same masks.
    const auto run_block = [this, &layer, batch,
                            seed =
                                seed_generator ? std::optional(seed_generator()) : std::nullopt](const Tensor& input) {
      if (!seed) return run_layer(layer, input, *batch, nullptr);
      if (!backend().use_cpu_kernels) at::manual_seed(*seed);
      return run_layer(layer, input, *batch,
                       [state = *seed]() mutable { return state = state * 0x9E3779B97F4A7C15U + 1; });
    };
    x = hparams_.gradient_checkpointing && at::GradMode::is_enabled()
            ? run_with_checkpointing(x, layer.parameters, run_block)
            : run_block(x);
  }
  return head_(rms_norm(x, final_norm_, hparams_.rms_norm_eps, backend().with_fp32()));
}

size_t LlamaModel::count_projection_bytes() const {
  size_t byte_count = 0;
  for (const Layer& layer : layers_) {
    for (const Linear* projection : {&layer.qkv, &layer.attention_output, &layer.up_proj, &layer.down_proj})
      byte_count += projection->get_weight_bytes();
  }
  return byte_count;
}

}  // namespace xmutest
