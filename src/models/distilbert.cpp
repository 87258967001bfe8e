// DistilBERT (Sanh et al., 2019): BERT with no token types, no dropout on the attention block's output, and a ReLU in
// the classification head.

#include "encoder_architecture.h"

namespace xmutest {
namespace {

// `sinusoidal_pos_embds` needs no handling, because the checkpoint stores the position embeddings either way.
EncoderHparams parse_distilbert_config(const ModelConfig& config) {
  EncoderHparams hparams;
  hparams.uses_tanh_gelu = is_tanh_gelu(config, "activation", "gelu");
  hparams.vocab_size = config.get_size("vocab_size", 30522, 1, 100'000'000);
  hparams.hidden_size = config.get_size("dim", 768);
  hparams.num_layers = config.get_size("n_layers", 6, 1, 1000);
  hparams.num_heads = config.get_size("n_heads", 12);
  hparams.intermediate_size = config.get_size("hidden_dim", 3072);
  hparams.pad_token_id = config.get_size("pad_token_id", 0, 0, hparams.vocab_size - 1);
  hparams.max_position_embeddings = config.get_size("max_position_embeddings", 512, 3);
  hparams.layer_norm_eps = 1e-12;
  hparams.hidden_dropout = config.get_rate("dropout", 0.1);
  hparams.attention_dropout = config.get_rate("attention_dropout", 0.1);
  hparams.head_dropout = config.get_rate("seq_classif_dropout", 0.2);
  hparams.head_activation = EncoderHparams::HeadActivation::relu;
  if (hparams.hidden_size % hparams.num_heads != 0) config.throw_unsupported_value("n_heads");
  return hparams;
}

}  // namespace

extern const EncoderArchitecture kDistilBert{.model_type = "distilbert",
                                             .classifier_class = "DistilBertForSequenceClassification",
                                             .parse_config = parse_distilbert_config,
                                             .weight_prefix = "distilbert.",
                                             .backbone_name_rules = {{"encoder.layer", "transformer.layer"},
                                                                     {"attention.self.query", "attention.q_lin"},
                                                                     {"attention.self.key", "attention.k_lin"},
                                                                     {"attention.self.value", "attention.v_lin"},
                                                                     {"attention.output.dense", "attention.out_lin"},
                                                                     {"attention.output.LayerNorm", "sa_layer_norm"},
                                                                     {"intermediate.dense", "ffn.lin1"},
                                                                     {"output.dense", "ffn.lin2"},
                                                                     {"output.LayerNorm", "output_layer_norm"}},
                                             .head_name_rules = {{"head.dense", "pre_classifier"},
                                                                 {"head.output", "classifier"},
                                                                 {"filler.dense", "vocab_transform"},
                                                                 {"filler.norm", "vocab_layer_norm"},
                                                                 {"filler.bias", "vocab_projector.bias"}}};

}  // namespace xmutest
