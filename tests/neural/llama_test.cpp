#include "models/llama/llama.h"
#include "inference/stored_weights.h"
#include "models/llama/llama_config.h"
#include "support/support.h"
#include "training/gradients.h"

namespace xmutest {
namespace {

const std::vector<Example> kExamples{{{5, 6, 7, 8, 9, 10}, 1}, {{11, 12, 13}, 0}, {{14, 5}, 2}, {{20}, 1}};

/// Returns the fixture Llama with nonzero LoRA adapters.
LlamaModel make_lora_llama(const LoraConfig& lora_config, bool gradient_checkpointing = false) {
  const fs::path directory = get_fixture_path("models/llama");
  LlamaHparams hparams = LlamaConfig(directory).hparams;
  hparams.num_labels = 3;
  hparams.lora_config = lora_config;
  hparams.gradient_checkpointing = gradient_checkpointing;
  LlamaModel model(hparams, add_lora_adapters(make_file_weights(directory, open_state_dict(directory), {}), 1), {},
                   {1, 2, 3}, true);
  for (const Parameter& parameter : model.parameters())
    parameter.master.add_(at::arange(parameter.master.numel()).sin().view_as(parameter.master), 0.05);
  return model;
}

Gradients run_backward_pass(const SequenceModel& model) {
  std::vector<const Example*> batch(kExamples.size());
  std::ranges::transform(kExamples, batch.begin(), [](const Example& example) { return &example; });
  return compute_gradients(model, batch, {}, [](size_t batch_index) -> SeedGenerator {
    return [batch_index]() mutable { return ++batch_index; };
  });
}

void expect_gradients_near(const Gradients& actual, const Gradients& expected) {
  EXPECT_NEAR(actual.class_loss, expected.class_loss, 1e-6);
  ASSERT_EQ(actual.shards.size(), expected.shards.size());
  for (size_t i = 0; i < actual.shards.size(); ++i)
    EXPECT_LT(((actual.shards[i][0] - expected.shards[i][0]).norm() / expected.shards[i][0].norm()).item<double>(),
              1e-4)
        << i;
}

TEST(LoraTest, GradientMatchesFiniteDifference) {
  for (const bool use_nf4 : {false, true}) {
    const LlamaModel model = make_lora_llama({.rank = 4, .alpha = 8, .dropout = 0.2, .use_nf4 = use_nf4});
    const Gradients gradients = run_backward_pass(model);
    double squared_norm = 0;
    for (const auto& shards : gradients.shards) squared_norm += shards[0].square().sum().item<double>();
    const double norm = std::sqrt(squared_norm);
    const auto compute_loss_after_step = [&](double step_size) {
      for (size_t i = 0; const Parameter& parameter : model.parameters())
        parameter.master.add_(gradients.shards[i++][0], step_size / norm);
      return run_backward_pass(model).class_loss;
    };
    const double positive_step_loss = compute_loss_after_step(0.002);
    EXPECT_NEAR((positive_step_loss - compute_loss_after_step(-0.004)) / 0.004, norm, 0.005 * norm);
  }
}

TEST(LoraTest, GradientCheckpointingPreservesGradients) {
  const LoraConfig lora_config{.rank = 4, .alpha = 8, .dropout = 0.2};
  expect_gradients_near(run_backward_pass(make_lora_llama(lora_config, true)),
                        run_backward_pass(make_lora_llama(lora_config)));
}

TEST(LoraTest, Nf4ProjectionsUseUnderOneThirdOfBf16Memory) {
  const size_t fp32_byte_count = make_lora_llama({.rank = 4}).count_projection_bytes();
  EXPECT_LT(3 * make_lora_llama({.rank = 4, .use_nf4 = true}).count_projection_bytes(), fp32_byte_count / 2);
}

// The QLoRA paper defines the levels by 8 equal probability steps above 0.5 and 7 below.
TEST(Nf4Test, QuantizesToNearestNormalQuantile) {
  const double max_quantile = 1 - (1.0 / 30 + 1.0 / 32) / 2;
  const auto compute_quantiles = [&](int64_t n_steps) {
    return at::special_ndtri(at::linspace(0.5, max_quantile, n_steps + 1, at::kDouble));
  };
  const Tensor levels = at::cat({-compute_quantiles(7), compute_quantiles(8)}) / compute_quantiles(8).max();
  at::manual_seed(0);
  const Tensor weight = at::randn({40, 64});
  const Tensor scales = weight.abs().amax(1, true);
  const Tensor nearest_level_indices = ((weight / scales).unsqueeze(2) - levels).abs().argmin(2);
  EXPECT_TRUE(at::allclose(Nf4Tensor::quantize(weight).dequantize({}),
                           (levels.take(nearest_level_indices) * scales).to(at::kFloat), 1e-5, 1e-6));
}

/// Throws an out-of-memory error on more than `max_token_count` tokens.
class OomInjectingModel final : public SequenceModel {
 public:
  OomInjectingModel(const SequenceModel& model, int64_t max_token_count)
      : SequenceModel({}, {}, {}), model_(model), max_token_count_(max_token_count) {
    add_parameters(model.parameters(), 0);
  }
  [[nodiscard]] Tensor compute_logits(std::span<const Sequence> sequences,
                                      const SeedGenerator& seed_generator) const override {
    TORCH_CHECK_WITH(OutOfMemoryError, count_tokens(sequences) <= max_token_count_, "out of memory");
    return model_.compute_logits(sequences, seed_generator);
  }

 private:
  const SequenceModel& model_;
  int64_t max_token_count_;
};

TEST(OomRetryTest, SplitsBatchAndPreservesResults) {
  const LlamaModel model = make_lora_llama({.rank = 4, .alpha = 8});
  expect_gradients_near(run_backward_pass(OomInjectingModel(model, 6)), run_backward_pass(model));
  std::vector<Sequence> sequences(kExamples.size());
  std::ranges::transform(kExamples, sequences.begin(), [](const Example& example) { return Sequence{example.ids}; });
  const auto expected = predict(model, sequences);
  for (size_t i = 0; const auto& probabilities : predict(OomInjectingModel(model, 6), sequences))
    EXPECT_THAT(probabilities, Pointwise(DoubleNear(1e-6), expected[i++]));
  EXPECT_THROW(predict(OomInjectingModel(model, 5), sequences), std::runtime_error);
}

}  // namespace
}  // namespace xmutest
