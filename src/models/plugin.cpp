#include "xmutest/models/plugin.h"

namespace xmutest {

const NeuralPlugin xmutest_neural_plugin{.describe_backend = describe_backend,
                                         .read_max_sequence_length = read_max_sequence_length,
                                         .load_encoder_classifier = load_encoder_classifier,
                                         .load_decoder_classifier = load_decoder_classifier,
                                         .load_rnn_classifier = load_rnn_classifier,
                                         .load_encoder_masked_lm = load_encoder_masked_lm,
                                         .train_model = train_model};

}  // namespace xmutest
