#include "xmutest/commands/explain.h"

#include "llm_annotator.h"
#include "post_stream.h"
#include "xmutest/explain/batching.h"
#include "xmutest/explain/merge.h"
#include "xmutest/util/error.h"
#include "xmutest/util/option_values.h"

namespace xmutest {
namespace {

/// If `annotator` is not null, the LLM requests of each batch run while the classifier explains it.
size_t run_pipeline(const PredictOptions& options, const Explainer& explainer, LlmAnnotator* annotator = nullptr,
                    MergeRule rule = {}, const ChatOptions& chat = {}) {
  const bool uses_llm = annotator != nullptr;
  PostStream stream(options.files,
                    {.has_probabilities = true,
                     .has_word_explanations = explainer.method_index.has_value(),
                     .has_faithfulness = explainer.get_method().has_faithfulness && !uses_llm,
                     .has_llm_annotation = uses_llm,
                     .has_agreement = uses_llm},
                    [&](const Post& post) { explainer.check_post_length(post); });
  const StoredModel model = StoredModel::find(options.model);
  Json settings = get_non_default_options(explainer);
  settings.erase("method");
  if (explainer.seed == 1 && !uses_llm) settings.erase("seed");
  if (uses_llm) settings.update(get_request_settings(chat));
  const auto pipeline = stream.begin_output(model, explainer.resolve_precision(options.device_options), settings);
  ExplanationMerger merger(rule.use_intersection, model.label_set);
  const auto read_next_post = [&] {
    std::optional<Post> post = stream.next();
    if (post && uses_llm) annotator->submit_post(*post);
    return post;
  };
  const auto process_batch = [&](std::span<const Post> posts) {
    std::vector<Explanation> records = pipeline->explain(posts, explainer);
    for (size_t i = 0; uses_llm && i < records.size(); ++i)
      records[i] = merger.merge_explanations(records[i], annotator->get_result(posts[i]));
    stream.write(posts, records);
  };
  for_each_batch(read_next_post, pipeline->get_batch_word_count(explainer),
                 ProgressBar(explainer.method_index ? "Explaining" : "Predicting", stream.post_count(), "posts"),
                 process_batch);
  const size_t post_count = stream.finish(" in " + pipeline->precision());
  if (uses_llm) merger.log_agreement();
  return post_count;
}

}  // namespace

void PredictOptions::register_options(Options& options) {
  files.register_options(options);
  model.register_options(options, "Trained classifier: a directory or a hub name").mark_required();
  files.read_options.register_options(options);
  device_options.register_options(options);
}

void ExplainOptions::register_options(Options& options) {
  prediction.register_options(options);
  explainer.register_options(options);
  chat.register_options(options, "consult-url",
                        "Also query this LLM server, as consult does, and merge the rationales");
  rule.register_options(options);
}

RecordsResult predict(const PredictOptions& options) {
  return {.post_count = run_pipeline(options, Explainer::make_prediction_only_explainer())};
}

RecordsResult explain(const ExplainOptions& options) {
  if (options.chat.url.empty()) {
    if (!options.chat.model_name.empty() || options.rule.use_intersection) {
      throw UserError("--llm and --intersection need --consult-url, the address of the LLM's server.");
    }
    return {.post_count = run_pipeline(options.prediction, options.explainer)};
  }
  options.prediction.files.output.check_not_input_path(options.chat.prompt_path, "the prompt");
  ChatOptions chat = options.chat;
  chat.seed = options.explainer.seed;
  LlmAnnotator annotator(chat);
  const size_t post_count = run_pipeline(options.prediction, options.explainer, &annotator, options.rule, chat);
  return {.post_count = post_count, .server_failed = !annotator.log_summary()};
}

}  // namespace xmutest
