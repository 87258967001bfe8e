#pragma once

#include "encoder_architecture.h"

namespace xmutest {

/// The values of the keys that a config.json omits, where BERT's variants differ.
struct BertConfigDefaults {
  std::string hidden_act = "gelu";
  double dropout = 0.1;
  int64_t pad_token_id = 0;
};

/// Reads the config.json keys that BERT, RoBERTa and ALBERT share.
EncoderHparams parse_bert_config(const ModelConfig& config, const BertConfigDefaults& defaults);

}  // namespace xmutest
