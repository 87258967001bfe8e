#include "xmutest/registry/pipeline.h"

#include <future>
#include <latch>

#include "support/support.h"

namespace xmutest {
namespace {

StoredModel find_svm_model() {
  return StoredModel::find({.name = get_fixture_path("trained/format-5-svm")});
}

/// Returns the fields that depend on the model, for exact comparison.
Json serialize_records(std::span<const Explanation> records) {
  Json rows = Json::array();
  for (const Explanation& record : records)
    rows.push_back(Json::array({record.id, record.label, record.probabilities, record.scores, record.rationale}));
  return rows;
}

TEST(PipelineTest, PredictReturnsReferenceProbabilitiesInInputOrder) {
  const Json cases = read_json_object(get_fixture_path("trained/format-5-svm.json"))["cases"];
  std::vector<std::string> texts;
  for (const Json& test_case : cases) texts.push_back(test_case["text"]);

  const std::vector<Explanation> records = Pipeline(find_svm_model(), {}).predict(texts);

  ASSERT_EQ(records.size(), texts.size());
  for (size_t i = 0; i < records.size(); ++i) {
    EXPECT_EQ(records[i].id, std::to_string(i + 1));
    EXPECT_EQ(records[i].text, texts[i]);
    EXPECT_NEAR(records[i].probabilities.at(0).second, cases[i]["probabilities"][0].get<double>(), 1e-6);
  }
}

TEST(PipelineTest, ConcurrentCallsMatchSerialCalls) {
  constexpr size_t kThreadCount = 6;
  constexpr int kRequestCount = 10;
  const std::array explainers{Explainer::make_prediction_only_explainer(), Explainer::from_name("ngram"),
                              Explainer::from_name("occlusion")};
  const auto run_requests = [&](const Pipeline& pipeline, size_t thread_index) {
    Json responses = Json::array();
    for (int request = 0; request < kRequestCount; ++request) {
      const std::vector<std::string> texts{"you are a clown", "",
                                           fmt::format("hey {} clown {}", thread_index, request)};
      responses.push_back(serialize_records(pipeline.explain(texts, explainers.at(thread_index % explainers.size()))));
    }
    return responses;
  };

  const Pipeline shared_pipeline(find_svm_model(), {});
  std::latch start_latch(kThreadCount);
  std::array<std::future<Json>, kThreadCount> futures;
  for (size_t i = 0; i < kThreadCount; ++i) {
    futures.at(i) = std::async(std::launch::async, [&, i] {
      start_latch.arrive_and_wait();
      return run_requests(shared_pipeline, i);
    });
  }

  const Pipeline serial_pipeline(find_svm_model(), {});
  for (size_t i = 0; i < kThreadCount; ++i) EXPECT_EQ(futures.at(i).get(), run_requests(serial_pipeline, i));
}

TEST(PipelineTest, RemainsUsableAfterFailedCall) {
  const Pipeline pipeline(find_svm_model(), {});
  const std::vector<std::string> texts{"you are a clown"};
  const Json expected = serialize_records(pipeline.predict(texts));

  EXPECT_ANY_THROW(static_cast<void>(pipeline.explain(texts, Explainer::from_name("attention"))));

  EXPECT_EQ(serialize_records(pipeline.predict(texts)), expected);
}

}  // namespace
}  // namespace xmutest
