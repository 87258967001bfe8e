// BERT (Devlin et al., 2019), including MuRIL and mBERT. The forward pass is in encoder/encoder.cpp.

#include "bert.h"

namespace xmutest {

EncoderHparams parse_bert_config(const ModelConfig& config, const BertConfigDefaults& defaults) {
  EncoderHparams hparams;
  hparams.uses_tanh_gelu = is_tanh_gelu(config, "hidden_act", defaults.hidden_act);
  config.require_value<std::string>("position_embedding_type", "absolute");
  config.require_value("is_decoder", false);
  hparams.vocab_size = config.get_size("vocab_size", 30522, 1, 100'000'000);
  hparams.hidden_size = config.get_size("hidden_size", 768);
  hparams.num_layers = config.get_size("num_hidden_layers", 12, 1, 1000);
  hparams.num_heads = config.get_size("num_attention_heads", 12);
  hparams.intermediate_size = config.get_size("intermediate_size", 3072);
  hparams.pad_token_id = config.get_size("pad_token_id", defaults.pad_token_id, 0, hparams.vocab_size - 1);
  hparams.max_position_embeddings = config.get_size("max_position_embeddings", 512, 3);
  hparams.type_vocab_size = config.get_size("type_vocab_size", 2);
  hparams.layer_norm_eps = config.get_rate("layer_norm_eps", 1e-12);
  hparams.hidden_dropout = config.get_rate("hidden_dropout_prob", defaults.dropout);
  hparams.attention_dropout = config.get_rate("attention_probs_dropout_prob", defaults.dropout);
  hparams.attention_output_dropout = hparams.hidden_dropout;
  hparams.head_dropout = config.get_rate("classifier_dropout", hparams.hidden_dropout);
  if (hparams.hidden_size % hparams.num_heads != 0) config.throw_unsupported_value("num_attention_heads");
  return hparams;
}

extern const EncoderArchitecture kBert{
    .model_type = "bert",
    .classifier_class = "BertForSequenceClassification",
    .parse_config = [](const ModelConfig& config) { return parse_bert_config(config, {}); },
    .weight_prefix = "bert.",
    .head_name_rules = {{"head.dense", "bert.pooler.dense"},
                        {"head.output", "classifier"},
                        {"filler.dense", "cls.predictions.transform.dense"},
                        {"filler.norm", "cls.predictions.transform.LayerNorm"},
                        {"filler.bias", "cls.predictions.bias"}}};

}  // namespace xmutest
