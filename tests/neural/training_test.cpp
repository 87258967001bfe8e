#include <numeric>

#include "models/encoder/encoder_weights.h"
#include "support/property.h"
#include "support/support.h"
#include "training/adamw.h"
#include "training/gradients.h"
#include "xmutest/hub/state_dict.h"

namespace xmutest {
namespace {

using RationaleLossType = Objective::RationaleLossType;
using Reduction = Objective::Reduction;

constexpr Objective kScaledMean{
    .rationale_loss_type = RationaleLossType::scaled, .reduction = Reduction::mean, .rationale_loss_weight = 0.3};

std::vector<int64_t> make_all_token_ids(const EncoderHparams& hparams) {
  std::vector<int64_t> ids(static_cast<size_t>(hparams.vocab_size));
  std::ranges::iota(ids, 0);
  return ids;
}

Gradients run_backward_pass(const BertEncoder& encoder, const std::vector<Example>& examples,
                            const Objective& objective, bool use_dropout = false) {
  std::vector<const Example*> batch;
  batch.reserve(examples.size());
  for (const Example& example : examples) batch.push_back(&example);
  return compute_gradients(encoder, batch, objective, [&](size_t batch_index) -> SeedGenerator {
    if (!use_dropout) return nullptr;
    return [random = Random(batch_index)]() mutable { return random.next(); };
  });
}

double get_total_loss(const Gradients& gradients) {
  return 0.3 * gradients.rationale_loss + 0.7 * gradients.class_loss;
}

Tensor sum_shards(const std::vector<Tensor>& shards) {
  return at::stack(shards).to(at::kFloat).sum(0);
}

/// Parameters: the fixture model, and whether to use the CPU kernels or the ATen operators that a GPU runs.
class EncoderTrainingTest : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  EncoderTrainingTest() {
    at::set_num_threads(2);
    for (const Json& test_case : expected["cases"])
      examples.push_back({test_case["ids"], test_case["label"], test_case["marks"]});
  }

  std::string name = std::get<0>(GetParam());
  Backend backend{.use_cpu_kernels = std::get<1>(GetParam())};
  Json expected = read_json_object(get_fixture_path("references/" + name + "/expected.json"));
  EncoderConfig config = EncoderConfig::load(get_fixture_path("models/" + name));
  BertEncoder encoder{config.get_hparams(3), open_encoder_weights(get_fixture_path("models/" + name), config), backend,
                      make_all_token_ids(config.get_hparams(3))};
  std::vector<Example> examples;
};

TEST_P(EncoderTrainingTest, RationaleLossesAndGradientsMatchPyTorch) {
  const std::map<std::string, Objective> objectives{{"dot-sum", {RationaleLossType::dot, Reduction::sum, 0.3}},
                                                    {"scaled-mean", kScaledMean},
                                                    {"heads", {RationaleLossType::heads, Reduction::mean, 0.3}}};
  for (const auto& [loss_variant, objective] : objectives) {
    const Gradients gradients = run_backward_pass(encoder, examples, objective);
    EXPECT_NEAR(get_total_loss(gradients), expected["losses"][loss_variant], 1e-4) << loss_variant;
    StateDict reference = open_safetensors(get_fixture_path("references/" + name) / (loss_variant + ".safetensors"));
    for (size_t i = 0; const Parameter& parameter : encoder.parameters()) {
      const auto shards = sum_shards(gradients.shards[i++]).chunk(std::ssize(parameter.names));
      for (size_t shard_index = 0; shard_index < shards.size(); ++shard_index) {
        const std::string stored_name = config.get_stored_name(parameter.names[shard_index]);
        const Tensor expected_gradient = at::empty_like(shards[shard_index]);
        reference.at(stored_name)
            .read(0, {static_cast<std::byte*>(expected_gradient.data_ptr()), expected_gradient.nbytes()});
        // A key's bias shifts all of a query's scores equally, so its gradient is rounding error around 0.
        const double scale = stored_name.ends_with("key.bias") ? 0.01 : expected_gradient.norm().item<double>();
        EXPECT_LE((shards[shard_index] - expected_gradient).norm().item<double>(), 1e-4 * scale)
            << loss_variant << " " << stored_name;
        reference.erase(stored_name);
      }
    }
    EXPECT_TRUE(reference.empty());
  }
}

TEST_P(EncoderTrainingTest, BaselineLossesMatchPyTorch) {
  const auto expect_loss = [&](const BertEncoder& model, const Objective& objective, const Json& reference) {
    const Gradients gradients = run_backward_pass(model, examples, objective);
    double squared_norm = 0;
    for (const auto& shards : gradients.shards) squared_norm += sum_shards(shards).square().sum().item<double>();
    EXPECT_NEAR(gradients.class_loss + objective.rationale_loss_weight * gradients.rationale_loss, reference["loss"],
                1e-4);
    EXPECT_NEAR(std::sqrt(squared_norm), reference["gradient_norm"], 1e-3);
  };
  for (Example& example : examples) example.token_labels.resize(example.ids.size());
  expect_loss(
      encoder,
      {.rationale_loss_type = RationaleLossType::six_heads, .rationale_loss_weight = 2, .class_weights = {0.5, 1, 3}},
      read_json_object(get_fixture_path("references/" + name + "-probes.json"))["hatexplain"]);
  if (name != "bert") return;
  const fs::path directory = get_fixture_path("trained/format-2-ilp/tagger");
  EncoderHparams hparams = config.get_hparams(2);
  hparams.token_head_type = EncoderHparams::TokenHeadType::gru;
  for (Example& example : examples) example.label %= 2;
  expect_loss(
      BertEncoder(hparams, open_encoder_weights(directory, config), backend, make_all_token_ids(hparams)),
      {.rationale_loss_type = RationaleLossType::gru_tagger, .rationale_loss_weight = 2, .positive_fraction = 0.2},
      read_json_object(get_fixture_path("trained/format-2-ilp.json"))["ilp"]);
}

TEST_P(EncoderTrainingTest, ClippedAdamWStepsMatchPyTorch) {
  AdamW optimizer(encoder.parameters(), {.weight_decay = 0.1, .max_grad_norm = 0.5}, backend);
  for (int step = 0; step < 3; ++step) optimizer.step(run_backward_pass(encoder, examples, kScaledMean).shards, 1e-2);
  EXPECT_NEAR(get_total_loss(run_backward_pass(encoder, examples, kScaledMean)), expected["losses"]["after-adamw"],
              1e-4);
}

INSTANTIATE_TEST_SUITE_P(Models, EncoderTrainingTest,
                         testing::Combine(testing::Values("bert", "xlmr"), testing::Bool()));

/// The head dimension is 64, as in real encoders.
constexpr EncoderHparams kHparams{.vocab_size = 50,
                                  .hidden_size = 128,
                                  .num_layers = 2,
                                  .num_heads = 2,
                                  .intermediate_size = 72,
                                  .max_position_embeddings = 200,
                                  .type_vocab_size = 1,
                                  .num_labels = 2,
                                  .layer_norm_eps = 1e-5,
                                  .hidden_dropout = 0.2,
                                  .attention_dropout = 0.3,
                                  .attention_output_dropout = 0.2};

std::vector<Example> make_random_examples(Random& random, size_t example_count, uint64_t max_length) {
  std::vector<Example> examples(example_count);
  for (Example& example : examples) {
    example.ids.resize(3 + random.next() % (max_length - 2));
    for (int32_t& id : example.ids) id = static_cast<int32_t>(random.next() % 50);
    example.label = static_cast<int64_t>(random.next() % 2);
    if (example.label == 0) continue;
    example.token_labels.resize(example.ids.size());
    example.token_labels[1] = 1;
  }
  return examples;
}

/// Returns an encoder whose weights are scaled up, so that its attention is far from uniform.
BertEncoder make_scaled_encoder(const Backend& backend) {
  BertEncoder encoder(kHparams, make_random_weights(1), backend, make_all_token_ids(kHparams));
  const at::NoGradGuard no_grad;
  for (const Parameter& parameter : encoder.parameters()) {
    if (parameter.master.dim() == 2) parameter.value.copy_(parameter.master * 5);
  }
  return encoder;
}

Tensor flatten_gradients(const Gradients& gradients) {
  std::vector<Tensor> flat_gradients;
  flat_gradients.reserve(gradients.shards.size());
  for (const auto& shards : gradients.shards) flat_gradients.push_back(sum_shards(shards).flatten());
  return at::cat(flat_gradients);
}

double compute_relative_error(const Gradients& actual, const Gradients& expected) {
  return ((flatten_gradients(actual) - flatten_gradients(expected)).norm() / flatten_gradients(expected).norm())
      .item<double>();
}

TEST(CpuKernelsTest, MatchAtenAtAnyLengthAndThreadCount) {
  const BertEncoder fused_encoder = make_scaled_encoder({});
  const BertEncoder aten_encoder = make_scaled_encoder({.use_cpu_kernels = false});
  for_each_seed(6, [&](Random& random) {
    const auto examples = make_random_examples(random, 1 + random.next() % 30, 200);
    at::set_num_threads(1);
    const Gradients reference = run_backward_pass(aten_encoder, examples, kScaledMean);
    at::set_num_threads(1 + static_cast<int>(random.next() % 3));
    EXPECT_LT(compute_relative_error(run_backward_pass(fused_encoder, examples, kScaledMean), reference), 1e-4);
  });
}

TEST(CpuKernelsTest, Bf16GradientsAreCloseToFp32) {
  if (!cpu_has_bf16()) GTEST_SKIP() << "this processor has no bf16";
  Random random(0);
  const auto examples = make_random_examples(random, 12, 40);
  const Gradients reference = run_backward_pass(make_scaled_encoder({}), examples, kScaledMean);
  for (const bool use_cpu_kernels : {true, false}) {
    const BertEncoder encoder = make_scaled_encoder({.dtype = at::kBFloat16, .use_cpu_kernels = use_cpu_kernels});
    EXPECT_LT(compute_relative_error(run_backward_pass(encoder, examples, kScaledMean), reference), 0.05);
  }
}

TEST(CpuKernelsTest, BackwardPassReusesDropoutMasks) {
  Random random(0);
  const auto examples = make_random_examples(random, 6, 40);
  const BertEncoder encoder = make_scaled_encoder({});
  const Gradients gradients = run_backward_pass(encoder, examples, kScaledMean, true);
  EXPECT_GT(compute_relative_error(gradients, run_backward_pass(encoder, examples, kScaledMean)), 0.3);

  // The finite difference of the loss along the gradient must equal the gradient's norm.
  const double norm = flatten_gradients(gradients).norm().item<double>();
  const auto compute_loss_after_step = [&](double step_size) {
    for (size_t i = 0; const Parameter& parameter : encoder.parameters()) {
      parameter.master.add_(sum_shards(gradients.shards[i++]), step_size / norm);
    }
    return get_total_loss(run_backward_pass(encoder, examples, kScaledMean, true));
  };
  const double positive_step_loss = compute_loss_after_step(0.002);
  EXPECT_NEAR((positive_step_loss - compute_loss_after_step(-0.004)) / 0.004, norm, 0.005 * norm);
}

TEST(CpuKernelsTest, DropoutPreservesMeanAndMatchesRate) {
  const Tensor output = apply_dropout(at::ones({500, 400}), {.rate = 0.1, .seed = 7}, {});
  EXPECT_NEAR(output.mean().item<double>(), 1, 0.005);
  EXPECT_NEAR((output == 0).to(at::kFloat).mean().item<double>(), 0.1, 0.005);
}

TEST(CpuKernelsTest, Int8IsAccurateWithOutlierChannels) {
  at::manual_seed(0);
  const auto make_inputs = [] {
    const Tensor x = at::randn({60, 200});
    x.select(1, 7).mul_(30).add_(200);
    return x;
  };
  const Tensor weight = at::randn({40, 200}) / 14;
  weight.select(1, 7).div_(30);
  const Tensor bias = at::randn({40});
  const QuantizedLinear quantized_linear(weight, bias, make_inputs());
  const Tensor x = make_inputs();
  const Tensor expected = at::linear(x, weight, bias);
  EXPECT_LT(((quantized_linear(x, false) - expected).norm() / expected.norm()).item<double>(), 0.03);
  EXPECT_LT(((quantized_linear(x, true) - at::gelu(expected)).norm() / at::gelu(expected).norm()).item<double>(), 0.03);
}

}  // namespace
}  // namespace xmutest
