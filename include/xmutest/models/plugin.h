#pragma once

#include "xmutest/inference/neural_loaders.h"
#include "xmutest/models/encoder_masked_lm.h"
#include "xmutest/training/trainer.h"
#include "xmutest/util/plugin.h"

namespace xmutest {

/// The functions that the LibTorch plugin exports to the program.
struct NeuralPlugin {
  decltype(&xmutest::describe_backend) describe_backend;
  decltype(&xmutest::read_max_sequence_length) read_max_sequence_length;
  decltype(&xmutest::load_encoder_classifier) load_encoder_classifier;
  decltype(&xmutest::load_decoder_classifier) load_decoder_classifier;
  decltype(&xmutest::load_rnn_classifier) load_rnn_classifier;
  decltype(&xmutest::load_encoder_masked_lm) load_encoder_masked_lm;
  decltype(&xmutest::train_model) train_model;
};

extern "C" const NeuralPlugin xmutest_neural_plugin;

/// The first call loads LibTorch, which takes a third of a second.
inline const NeuralPlugin& get_neural_plugin() {
  return *static_cast<const NeuralPlugin*>(load_plugin_symbol("neural", "xmutest_neural_plugin"));
}

}  // namespace xmutest
