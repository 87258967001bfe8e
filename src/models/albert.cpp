// ALBERT (Lan et al., 2020), including IndicBERT: BERT with factorized embeddings and one layer shared across depths.

#include "bert.h"

namespace xmutest {
namespace {

EncoderHparams parse_albert_config(const ModelConfig& config) {
  EncoderHparams hparams = parse_bert_config(config, {.hidden_act = "gelu_new", .dropout = 0});
  config.require_value("num_hidden_groups", 1);
  config.require_value("inner_group_num", 1);
  hparams.factorized_embedding_size = config.get_size("embedding_size", 128);
  hparams.shares_layer_weights = true;
  hparams.head_dropout = config.get_rate("classifier_dropout_prob", 0.1);
  return hparams;
}

}  // namespace

extern const EncoderArchitecture kAlbert{
    .model_type = "albert",
    .classifier_class = "AlbertForSequenceClassification",
    .parse_config = parse_albert_config,
    .weight_prefix = "albert.",
    .backbone_name_rules = {{"encoder.layer.0.", "encoder.albert_layer_groups.0.albert_layers.0."},
                            {"attention.self", "attention"},
                            {"attention.output", "attention"},
                            {"intermediate.dense", "ffn"},
                            {"output.dense", "ffn_output"},
                            {"output.LayerNorm", "full_layer_layer_norm"}},
    .head_name_rules = {{"head.dense", "albert.pooler"},
                        {"head.output", "classifier"},
                        {"filler.dense", "predictions.dense"},
                        {"filler.norm", "predictions.LayerNorm"},
                        {"filler.bias", "predictions.bias"}}};

}  // namespace xmutest
