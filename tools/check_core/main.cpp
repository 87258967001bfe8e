// Compares each model class on a device with the CPU kernels, and benchmarks an encoder on that device. It needs only
// LibTorch. Usage: check_core [DEVICE [STEPS]], where STEPS is the number of steps to time.

#include <ATen/CPUGeneratorImpl.h>

#include <chrono>
#include <iostream>
#include <numeric>

#include "models/encoder/encoder.h"
#include "models/llama/llama.h"
#include "models/rnn/rnn.h"
#include "training/adamw.h"
#include "training/gradients.h"
#include "xmutest/util/random.h"

namespace xmutest {
namespace {

constexpr int64_t kVocabSize = 500;
constexpr Objective kObjective{.rationale_loss_weight = 0.3};

/// Random weights that are seeded by their names.
class NameSeededWeights final : public WeightSource {
 public:
  [[nodiscard]] Tensor read(const std::string& name, at::IntArrayRef shape) const override {
    const bool is_scale = name.ends_with("orm.weight");
    return at::empty(shape).normal_(is_scale ? 1 : 0, shape.size() == 1 ? 0.1 : 1 / std::sqrt(shape[1]),
                                    at::detail::createCPUGenerator(std::hash<std::string>()(name)));
  }
  [[nodiscard]] Tensor read_rows(const std::string& name, at::IntArrayRef shape,
                                 std::span<const int64_t> row_indices) const override {
    return read(name, shape).index_select(0, make_index_tensor(row_indices, at::kCPU));
  }
};

using ModelFactory = std::function<std::unique_ptr<SequenceModel>(const Backend&)>;

ModelFactory make_encoder_factory(int64_t hidden_size, int64_t num_layers, LoraConfig lora_config = {},
                                  bool trainable = true) {
  const EncoderHparams hparams{.vocab_size = kVocabSize,
                               .hidden_size = hidden_size,
                               .num_layers = num_layers,
                               .num_heads = hidden_size / 64,
                               .intermediate_size = 4 * hidden_size,
                               .max_position_embeddings = 512,
                               .type_vocab_size = 1,
                               .num_labels = 2,
                               .layer_norm_eps = 1e-5,
                               .hidden_dropout = 0.1,
                               .attention_dropout = 0.1,
                               .attention_output_dropout = 0.1,
                               .lora_config = lora_config};
  std::vector<int64_t> ids(kVocabSize);
  std::iota(ids.begin(), ids.end(), 0);
  return [=](const Backend& backend) {
    return std::make_unique<BertEncoder>(hparams, std::make_shared<NameSeededWeights>(), backend,
                                         trainable ? std::optional(ids) : std::nullopt);
  };
}

ModelFactory make_decoder_factory(bool use_nf4) {
  const LlamaHparams hparams{.vocab_size = kVocabSize,
                             .hidden_size = 64,
                             .num_layers = 2,
                             .num_heads = 4,
                             .num_key_value_heads = 2,
                             .head_dim = 16,
                             .intermediate_size = 96,
                             .num_labels = 2,
                             .rms_norm_eps = 1e-5,
                             .inv_freq = {1, 0.3F, 0.1F, 0.03F, 0.01F, 0.003F, 0.001F, 0},
                             .lora_config = {.rank = 4, .alpha = 2, .use_nf4 = use_nf4},
                             .gradient_checkpointing = use_nf4};
  return [=](const Backend& backend) {
    return std::make_unique<LlamaModel>(hparams, std::make_shared<NameSeededWeights>(), backend, std::vector{1, 2, 3},
                                        true);
  };
}

ModelFactory make_rnn_factory(const RnnClassifierConfig& config) {
  return [=](const Backend& backend) {
    return std::make_unique<RnnClassifier>(config, RnnClassifier::Input{.vocab_size = kVocabSize}, 2,
                                           NameSeededWeights(), backend, true);
  };
}

std::vector<Example> make_random_examples(size_t example_count, uint64_t max_length) {
  Random random(example_count);
  std::vector<Example> examples(example_count);
  for (Example& example : examples) {
    example.ids.resize(3 + random.next() % (max_length - 2));
    for (int32_t& id : example.ids) id = static_cast<int32_t>(random.next() % kVocabSize);
    example.label = static_cast<int64_t>(random.next() % 2);
    example.token_labels.resize(example.ids.size());
    example.token_labels[1] = 1;
  }
  return examples;
}

Gradients run_backward_pass(const SequenceModel& model, const std::vector<Example>& examples, bool use_dropout) {
  std::vector<const Example*> batch(examples.size());
  std::ranges::transform(examples, batch.begin(), [](const Example& example) { return &example; });
  return compute_gradients(model, batch, kObjective, [&](size_t batch_index) {
    return use_dropout ? SeedGenerator([random = Random(batch_index)]() mutable { return random.next(); }) : nullptr;
  });
}

std::vector<std::vector<double>> predict_examples(const SequenceModel& model, const std::vector<Example>& examples) {
  std::vector<Sequence> sequences(examples.size());
  std::ranges::transform(examples, sequences.begin(), [](const Example& example) { return Sequence{example.ids}; });
  return predict(model, sequences);
}

/// Returns the flattened gradient, and the probabilities after one optimizer step.
std::array<Tensor, 2> run_training_step(const SequenceModel& model) {
  const std::vector<Example> examples = make_random_examples(13, 60);
  const Gradients gradients = run_backward_pass(model, examples, false);
  std::vector<Tensor> flat_gradients;
  flat_gradients.reserve(gradients.shards.size());
  for (const auto& shards : gradients.shards)
    flat_gradients.push_back(at::stack(shards).to(at::kCPU, at::kFloat).sum(0).flatten());
  AdamW(model.parameters(), {.weight_decay = 0.1, .max_grad_norm = 1}, model.backend()).step(gradients.shards, 1e-4);
  std::vector<double> probabilities;
  for (const auto& row : predict_examples(model, examples)) probabilities.push_back(row[0]);
  return {at::cat(flat_gradients), at::tensor(probabilities)};
}

/// `backend` uses ATen operators in place of the CPU kernels, as a GPU does.
bool check_against_cpu(const Backend& backend) {
  using enum RnnClassifierConfig::Pooling;
  const bool is_fp32 = backend.dtype == at::kFloat;
  const std::vector<std::pair<const char*, ModelFactory>> factories{
      {"encoder", make_encoder_factory(128, 2)},
      {"encoder, LoRA", make_encoder_factory(128, 2, {.rank = 4, .alpha = 2})},
      {"decoder, LoRA", make_decoder_factory(false)},
      {"decoder, QLoRA", make_decoder_factory(true)},
      {"LSTM stack",
       make_rnn_factory(
           {.lstm_layers = {{.hidden_size = 64}, {.hidden_size = 32, .bidirectional = false}}, .dense_size = 16})},
      {"LSTM, attention", make_rnn_factory({.lstm_layers = {{.hidden_size = 32}}, .pooling = attention})},
      {"CNN", make_rnn_factory({.pooling = convolution})}};
  bool all_passed = true;
  for (const auto& [name, make_model] : factories) {
    const auto [gradient, probabilities] = run_training_step(*make_model(backend));
    const auto [expected_gradient, expected_probabilities] = run_training_step(*make_model({}));
    const auto gradient_error = ((gradient - expected_gradient).norm() / expected_gradient.norm()).item<double>();
    const auto probability_error = (probabilities - expected_probabilities).abs().max().item<double>();
    const bool has_passed = gradient_error < (is_fp32 ? 1e-3 : 0.15) && probability_error < (is_fp32 ? 1e-3 : 0.03);
    std::cout << (has_passed ? "ok     " : "FAILED ") << name << (is_fp32 ? ", fp32" : ", bf16")
              << ": relative gradient error " << gradient_error << ", max probability error " << probability_error
              << '\n';
    all_passed &= has_passed;
  }
  return all_passed;
}

/// `run_step` must end by reading a result, which synchronizes with the device.
double measure_throughput(int repeat_count, const std::function<size_t()>& run_step) {
  run_step();
  const auto start_time = std::chrono::steady_clock::now();
  double item_count = 0;
  for (int i = 0; i < repeat_count; ++i) item_count += static_cast<double>(run_step());
  return item_count / std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();
}

void benchmark_encoder(const Backend& backend, int step_count) {
  const std::vector<Example> posts = make_random_examples(32, 45);
  const auto trainable_model = make_encoder_factory(768, 12)(backend);
  AdamW optimizer(trainable_model->parameters(), {.max_grad_norm = 1}, backend);
  std::cout << "A base-size encoder trains on " << measure_throughput(step_count, [&] {
    optimizer.step(run_backward_pass(*trainable_model, posts, true).shards, 1e-5);
    return posts.size();
  }) << " posts of 24 tokens a second, in batches of 32.\n";
  const std::vector<Example> ngrams = make_random_examples(backend.device.is_cpu() ? 256 : 16384, 8);
  const auto inference_model = make_encoder_factory(768, 12, {}, false)(backend);
  std::cout << "It classifies "
            << measure_throughput(step_count, [&] { return predict_examples(*inference_model, ngrams).size(); })
            << " n-grams of 3 to 8 tokens a second.\n";
}

bool run_checks(std::span<char*> arguments) {
  const at::Device device(arguments.size() > 1 ? arguments[1] : at::getNumGPUs() > 0 ? "cuda:0" : "cpu");
  const int step_count = arguments.size() > 2 ? std::stoi(arguments[2]) : 20;
  const at::ScalarType fastest_dtype = has_bf16(device) ? at::kBFloat16 : at::kFloat;
  std::cout << "LibTorch " << TORCH_VERSION << " on " << device << '\n';
  bool all_passed = check_against_cpu({.device = device, .use_cpu_kernels = false});
  if (fastest_dtype != at::kFloat)
    all_passed &= check_against_cpu({.device = device, .dtype = fastest_dtype, .use_cpu_kernels = false});
  if (step_count > 0)
    benchmark_encoder({.device = device, .dtype = fastest_dtype, .use_cpu_kernels = device.is_cpu()}, step_count);
  return all_passed;
}

}  // namespace
}  // namespace xmutest

int main(int argc, char** argv) try {
  return xmutest::run_checks({argv, static_cast<size_t>(argc)}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
