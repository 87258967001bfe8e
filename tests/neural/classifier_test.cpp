#include <numeric>
#include <ranges>

#include "inference/neural_classifier.h"
#include "models/encoder/encoder_weights.h"
#include "models/encoder/integrated_gradients.h"
#include "support/property.h"
#include "support/support.h"
#include "xmutest/inference/neural_loaders.h"

namespace xmutest {
namespace {

/// Returns |actual - expected| / |expected - baseline| in the L2 norm, which is 1 if `actual` equals `baseline`.
double compute_relative_error(const Tensor& actual, const Tensor& expected, const Tensor& baseline = at::zeros({})) {
  return ((actual - expected).norm() / (expected - baseline).norm()).item<double>();
}

class EncoderClassifierTest : public TempDirectoryTest {
 protected:
  static std::unique_ptr<Classifier> load_classifier(const fs::path& directory, Precision precision = Precision::fp32) {
    return load_encoder_classifier(directory, LabelSet(ModelConfig::load(directory).get_label_names()),
                                   {.device = "cpu", .precision = precision, .thread_count = 2});
  }

  /// Returns the model's probabilities and those in the file `reference_path`, each as [posts, labels].
  static std::pair<Tensor, Tensor> predict_reference_cases(const fs::path& directory, const std::string& reference_path,
                                                           Precision precision) {
    const Json cases = read_json_object(get_fixture_path(reference_path))["cases"];
    EXPECT_EQ(cases.size(), 10U);
    std::vector<WordSequence> posts;
    std::vector<Tensor> expected;
    for (const Json& test_case : cases) {
      posts.push_back(to_word_sequence(split_words(test_case["text"].get_ref<const std::string&>())));
      expected.push_back(at::tensor(test_case["probabilities"].get<Probabilities>()));
    }
    std::vector<Tensor> actual;
    for (const Probabilities& row : load_classifier(directory, precision)->classify(posts))
      actual.push_back(at::tensor(row));
    return {at::stack(actual), at::stack(expected)};
  }

  static void expect_matches_reference(const fs::path& directory, const std::string& reference_path) {
    const auto [actual, expected] = predict_reference_cases(directory, reference_path, Precision::fp32);
    EXPECT_LE((actual - expected).abs().max().item<double>(), 1e-5) << directory;
  }

  /// The reference file of each fixture model.
  const std::map<std::string, std::string> reference_path_by_model{{"bert", "references/bert/expected.json"},
                                                                   {"xlmr", "references/xlmr/expected.json"},
                                                                   {"roberta", "references/roberta.json"},
                                                                   {"albert", "references/albert.json"},
                                                                   {"distilbert", "references/distilbert.json"}};
};

TEST_F(EncoderClassifierTest, MatchesTransformersInFp32) {
  for (const auto& [name, reference_path] : reference_path_by_model)
    expect_matches_reference(get_fixture_path("models/" + name), reference_path);
}

// The fixtures' probabilities vary little between posts, so the error is relative to that variation: every constant
// output has an error of at least 1.
TEST_F(EncoderClassifierTest, ApproximatesTransformersInReducedPrecision) {
  for (const auto& [name, reference_path] : reference_path_by_model) {
    for (const auto& [precision, max_error] : {std::pair{Precision::automatic, 0.06}, {Precision::int8, 0.12}}) {
      const auto [actual, expected] =
          predict_reference_cases(get_fixture_path("models/" + name), reference_path, precision);
      EXPECT_LT(compute_relative_error(actual, expected, expected.mean(0)), max_error) << name;
    }
  }
}

TEST_F(EncoderClassifierTest, SavedTensorsMatchTransformersCheckpoint) {
  for (const std::string& name : std::views::keys(reference_path_by_model)) {
    const fs::path directory = get_fixture_path("models/" + name);
    const EncoderConfig config = EncoderConfig::load(directory);
    const auto weights = open_encoder_weights(directory, config);
    const auto model = config.architecture().make_model(config.get_hparams(3), weights, {}, std::vector<int64_t>{0});
    fs::create_directories(get_path(name));
    save_encoder(*model, config, *weights, name, get_path(name), {});
    const StateDict actual = open_state_dict(get_path(name));
    const StateDict expected = open_state_dict(directory);
    EXPECT_EQ(actual.size(), expected.size()) << name;
    for (const auto& [key, tensor] : expected) {
      ASSERT_TRUE(actual.contains(key)) << key;
      EXPECT_TRUE(read_tensor(actual.at(key)).equal(read_tensor(tensor))) << key;
    }
  }
}

TEST_F(EncoderClassifierTest, AttributionsMatchTransformersAndCaptum) {
  for (const std::string name : {"bert", "xlmr"}) {
    const Json cases = read_json_object(get_fixture_path("references/" + name + "-probes.json"))["cases"];
    const auto classifier = load_classifier(get_fixture_path("models/" + name));
    std::vector<WordSequence> posts;
    for (const Json& test_case : cases)
      posts.push_back(to_word_sequence(split_words(test_case["text"].get_ref<const std::string&>())));
    const auto attention = classifier->compute_attributions({.method = AttributionRequest::Method::attention}, posts);
    const auto gradients =
        classifier->compute_attributions({.method = AttributionRequest::Method::gradients, .n_steps = 50}, posts);
    const auto low_precision_gradients =
        load_classifier(get_fixture_path("models/" + name), Precision::automatic)
            ->compute_attributions({.method = AttributionRequest::Method::gradients, .n_steps = 50}, posts);
    ASSERT_EQ(gradients.size(), 10U);
    for (size_t i = 0; i < posts.size(); ++i) {
      EXPECT_THAT(attention[i], Pointwise(DoubleNear(1e-5), cases[i]["attention"].get<WordScores>())) << name << i;
      const Tensor expected = at::tensor(cases[i]["gradients"].get<WordScores>());
      ASSERT_EQ(std::ssize(gradients[i]), expected.size(0));
      EXPECT_LT(compute_relative_error(at::tensor(gradients[i]), expected), 1e-4) << name << i;
      EXPECT_LT(compute_relative_error(at::tensor(low_precision_gradients[i]), expected), 0.1) << name << i;
      EXPECT_NEAR(std::reduce(gradients[i].begin(), gradients[i].end()), cases[i]["change"], 1e-5) << name << i;
    }
  }
}

TEST_F(EncoderClassifierTest, AdaptiveIntegratedGradientsSumToProbabilityChange) {
  const fs::path directory = get_fixture_path("models/bert");
  const EncoderConfig config = EncoderConfig::load(directory);
  std::vector<int64_t> ids(static_cast<size_t>(config.get_hparams(3).vocab_size));
  std::ranges::iota(ids, 0);
  const BertEncoder steep_model(config.get_hparams(3), open_encoder_weights(directory, config), {}, ids);
  for (const Parameter& parameter : steep_model.parameters()) {
    if (parameter.names[0].starts_with("head.") && parameter.master.dim() == 2) parameter.master.mul_(30);
  }
  double max_fixed_step_error = 0;
  for_each_seed(20, [&](Random& random) {
    const TokenIds post{2, static_cast<TokenId>(5 + random.next() % 600), static_cast<TokenId>(5 + random.next() % 600),
                        3};
    const TokenIds baseline{2, 0, 0, 3};
    const auto endpoint_probabilities = predict(steep_model, {{{.ids = post}, {.ids = baseline}}});
    const size_t target = argmax(endpoint_probabilities[0]);
    const auto compute_error = [&](std::optional<int> n_steps) {
      const TokenValues attributions =
          compute_integrated_gradients(steep_model, {{{.ids = post}}}, {&target, 1}, n_steps).front();
      return std::abs(std::reduce(attributions.begin(), attributions.end()) - endpoint_probabilities[0][target] +
                      endpoint_probabilities[1][target]);
    };
    EXPECT_LE(compute_error(std::nullopt), 0.0101);
    max_fixed_step_error = std::max(max_fixed_step_error, compute_error(50));
  });
  EXPECT_GT(max_fixed_step_error, 0.05);
}

TEST_F(EncoderClassifierTest, FormatOneModelsMatchTransformers) {
  for (const std::string name : {"trained/format-1-bert", "trained/format-1-xlmr"})
    expect_matches_reference(get_fixture_path(name), name + ".json");
}

TEST_F(EncoderClassifierTest, LoadsZipAndLegacyPytorchModelBin) {
  for (const std::string format : {"zip", "legacy"}) {
    const fs::path directory = copy_fixture("models/bert", format);
    fs::remove(directory / "model.safetensors");
    fs::copy(get_fixture_path("references/bert/" + format + ".bin"), directory / "pytorch_model.bin");
    expect_matches_reference(directory, "references/bert/expected.json");
  }
}

TEST_F(EncoderClassifierTest, PredictionIsIndependentOfBatch) {
  Random random(0);
  std::vector<std::string> texts(500);
  std::vector<WordSequence> posts;
  for (std::string& text : texts) {
    text = make_random_text(random) + " " + make_random_text(random);
    posts.push_back(to_word_sequence(split_words(text)));
  }
  const auto batched_probabilities = load_classifier(get_fixture_path("models/xlmr"))->classify(posts);
  const auto classifier = load_classifier(get_fixture_path("models/xlmr"));
  for (size_t i = 0; i < posts.size(); i += 7) {
    EXPECT_THAT(classifier->classify({{posts[i]}}).front(), Pointwise(DoubleNear(1e-5), batched_probabilities[i]));
  }
}

/// A stub model that predicts "hate" for a sequence with the token "clown", and counts its input sequences.
class NeuralClassifierTest : public testing::Test {
 protected:
  std::unique_ptr<Classifier> make_classifier(LabelSet label_set) {
    const auto classify = [this](std::span<const TokenIds> sequences) {
      if (calls_before_failure-- == 0) throw std::runtime_error("device failure");
      std::vector<Probabilities> probabilities;
      for (const TokenIds& ids : sequences) {
        probabilities.push_back(std::ranges::contains(ids, 5) ? Probabilities{0.6, 0.4} : Probabilities{0.01, 0.99});
      }
      sequence_count += sequences.size();
      return probabilities;
    };
    // The token classification head returns 1 for every token.
    const auto compute_attributions = [classify](const AttributionRequest& /*probe*/,
                                                 std::span<const TokenIds> sequences, auto /*classes*/) {
      std::vector<Probabilities> rows = classify(sequences);
      for (size_t i = 0; i < rows.size(); ++i) rows[i].insert(rows[i].begin(), sequences[i].size(), 1);
      return rows;
    };
    label_set.resolve_benign_labels();
    const auto tokenizer = std::make_shared<Tokenizer>(
        Tokenizer::Files{{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\n[MASK]\nfine\nclown\n"}}, "here");
    return std::make_unique<NeuralClassifier>(
        tokenizer, NeuralClassifier::ModelCallbacks{classify, 32, "fp32", compute_attributions, max_batch_words},
        label_set);
  }
  size_t sequence_count = 0;
  size_t max_batch_words = SIZE_MAX;
  int calls_before_failure = -1;
};

TEST_F(NeuralClassifierTest, ComputesEachDistinctSequenceOnce) {
  const auto model = make_classifier(LabelSet({"hate", "normal"}));
  const std::vector<WordSequence> posts{{{"clown"}}, {{"fine"}}, {{"CLOWN"}}};
  const auto first_probabilities = model->classify(posts);
  EXPECT_EQ(first_probabilities[0], first_probabilities[2]);
  EXPECT_EQ(model->classify(posts), first_probabilities);
  EXPECT_EQ(sequence_count, 2U);
}

TEST_F(NeuralClassifierTest, ExceptionLeavesCacheValid) {
  const std::vector<WordSequence> posts{{{"clown"}}, {{"fine"}}, {{"fine"}, {"clown"}}};
  const auto expected = make_classifier(LabelSet({"hate", "normal"}))->classify(posts);
  max_batch_words = 1;
  for (const int successful_call_count : {0, 1, 2}) {
    const auto model = make_classifier(LabelSet({"hate", "normal"}));
    sequence_count = 0;
    calls_before_failure = successful_call_count;
    EXPECT_THROW(model->classify(posts), std::runtime_error);
    EXPECT_EQ(model->classify(posts), expected);
    EXPECT_EQ(sequence_count, 3U);
  }
  const auto model = make_classifier(LabelSet({"hate", "normal"}));
  calls_before_failure = 0;
  EXPECT_THROW(model->compute_attributions({.method = AttributionRequest::Method::gradients}, posts),
               std::runtime_error);
  EXPECT_EQ(model->classify(posts), expected);
}

TEST_F(NeuralClassifierTest, PipelinedTokenizationPreservesPredictions) {
  std::vector<WordSequence> posts;
  for (size_t length = 1; length < 90; ++length) posts.emplace_back(length, Word{length % 3 == 0 ? "clown" : "fine"});
  const auto expected = make_classifier(LabelSet({"hate", "normal"}))->classify(posts);
  const size_t distinct_sequence_count = std::exchange(sequence_count, 0);
  max_batch_words = 70;
  EXPECT_EQ(make_classifier(LabelSet({"hate", "normal"}))->classify(posts), expected);
  EXPECT_EQ(sequence_count, distinct_sequence_count);
}

TEST_F(NeuralClassifierTest, TokenHeadCachesPredictionsAndDownweightsBenignWindows) {
  const auto model = make_classifier(LabelSet({"hate", "normal"}));
  model->set_rationale_decoder(RationaleDecoder());
  WordSequence words(100, {"fine"});
  words.back() = {"clown"};
  const WordScores attributions =
      model->compute_attributions({.method = AttributionRequest::Method::head}, {{words}}).front();
  EXPECT_NEAR(attributions.front(), 0.01 / 0.6, 1e-9);
  EXPECT_EQ(attributions.back(), 1);
  sequence_count = 0;
  EXPECT_THAT(model->classify({{words}}).front(), ElementsAre(0.6, 0.4));
  EXPECT_EQ(sequence_count, 0U);
}

TEST_F(NeuralClassifierTest, AttentionUsesSelectedWindowAndCachesPredictions) {
  WordSequence words(100, {"fine"});
  for (size_t word_index = 0; word_index < words.size(); word_index += 7)
    words[word_index] = {"unheard"};  // Makes every window distinct.
  words.back() = {"clown"};
  const std::vector<WordSequence> posts{{{"fine"}}, words};
  const auto probabilities = make_classifier(LabelSet({"hate", "normal"}))->classify(posts);
  const size_t single_pass_count = std::exchange(sequence_count, 0);

  const auto model = make_classifier(LabelSet({"hate", "normal"}));
  const auto attributions = model->compute_attributions({.method = AttributionRequest::Method::attention}, posts);
  EXPECT_THAT(attributions[0], ElementsAre(1));
  EXPECT_EQ(attributions[1].front(), 0);
  EXPECT_EQ(attributions[1].back(), 1);
  EXPECT_EQ(model->classify(posts), probabilities);
  EXPECT_EQ(sequence_count, single_pass_count);
}

TEST_F(NeuralClassifierTest, DetectsHarmfulTokenAtAnyPositionWithOrWithoutLabelNames) {
  for (const LabelSet& label_set : {LabelSet({"hate", "normal"}), LabelSet({"LABEL_0", "LABEL_1"})}) {
    for (const size_t word_index : {0U, 1500U, 2999U}) {
      WordSequence words(3000, {"fine"});
      words[word_index] = {"clown"};
      EXPECT_THAT(make_classifier(label_set)->classify({{words}}).front(), ElementsAre(0.6, 0.4));
    }
  }
}

}  // namespace
}  // namespace xmutest
