// RoBERTa (Liu et al., 2019) and XLM-R (Conneau et al., 2020): BERT with position ids that start after
// `pad_token_id`, and with dropout on the classification head's input.

#include "bert.h"

namespace xmutest {
namespace {

EncoderHparams parse_roberta_config(const ModelConfig& config) {
  EncoderHparams hparams = parse_bert_config(config, {.pad_token_id = 1});
  hparams.position_offset = hparams.pad_token_id + 1;
  if (hparams.get_max_sequence_length() < 3) config.throw_unsupported_value("max_position_embeddings");
  hparams.head_input_dropout = hparams.head_dropout;
  return hparams;
}

EncoderArchitecture make_roberta_architecture(const char* model_type, const char* classifier_class) {
  return {.model_type = model_type,
          .classifier_class = classifier_class,
          .parse_config = parse_roberta_config,
          .weight_prefix = "roberta.",
          .head_name_rules = {{"head.dense", "classifier.dense"},
                              {"head.output", "classifier.out_proj"},
                              {"filler.dense", "lm_head.dense"},
                              {"filler.norm", "lm_head.layer_norm"},
                              {"filler.bias", "lm_head.bias"}}};
}

}  // namespace

extern const EncoderArchitecture kRoberta = make_roberta_architecture("roberta", "RobertaForSequenceClassification");
extern const EncoderArchitecture kXlmRoberta =
    make_roberta_architecture("xlm-roberta", "XLMRobertaForSequenceClassification");

}  // namespace xmutest
