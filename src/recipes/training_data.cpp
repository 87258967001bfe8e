#include "training_data.h"

#include <algorithm>

#include <unordered_set>

#include "xmutest/data/dataset_statistics.h"
#include "xmutest/data/split.h"
#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

Corpus read_labeled_corpus(const std::string& path, const TrainOptions& options) {
  Corpus corpus = read_corpus(path, options.read_options, options.model.benign_labels);
  if (!corpus.has_labels) {
    throw UserError("{} has no label column. Its columns are {}. Choose one with --label-column.", corpus.name(),
                    quote_values(corpus.columns));
  }
  drop_blank_posts(corpus);
  return corpus;
}

std::set<std::string> compute_post_hashes(std::span<const Post> posts) {
  std::set<std::string> hashes;
  for (const Post& post : posts) hashes.insert(hash_post(post.text));
  return hashes;
}

Corpus reload_validation_set(const Manifest& parent_manifest, const TrainOptions& options) {
  if (fs::is_regular_file(parent_manifest.validation_file)) {
    Corpus corpus = read_labeled_corpus(parent_manifest.validation_file, options);
    if (std::ranges::includes(parent_manifest.validation_hashes, compute_post_hashes(corpus.posts))) {
      log_info("Validating on {}, as before.", corpus.name());
      return corpus;
    }
  }
  throw UserError(
      "the model was validated on {}, which is missing or has changed. Name the validation posts with --val.",
      quote(parent_manifest.validation_file));
}

/// Moves posts from `training_corpus` to the result: those held out by `parent_manifest`, or else 10% of those that it
/// was not trained on.
Corpus split_validation_set(Corpus& training_corpus, const Manifest& parent_manifest, int seed) {
  std::vector<Post> unseen_posts;
  std::set<std::string> validation_hashes;
  for (const Post& post : training_corpus.posts) {
    const std::string hash = hash_post(post.text);
    if (parent_manifest.training_hashes.contains(hash)) continue;
    unseen_posts.push_back(post);
    if (parent_manifest.validation_hashes.contains(hash)) validation_hashes.insert(hash);
  }
  if (validation_hashes.empty()) {
    // A stopped run resumes only with the same held-out posts. `remove_leaked_posts` drops the near-duplicates.
    const std::vector<Split> split_assignments =
        split_posts_randomly(unseen_posts, 0.1, 0, Random(static_cast<uint64_t>(seed)), DuplicateRule::exact);
    for (size_t i = 0; i < unseen_posts.size(); ++i) {
      if (split_assignments[i] == Split::val) validation_hashes.insert(hash_post(unseen_posts[i].text));
    }
  }
  if (validation_hashes.empty())
    throw UserError("{} has too few new posts to hold any out. Give --val.", training_corpus.name());

  Corpus validation_corpus = training_corpus;
  std::erase_if(validation_corpus.posts,
                [&](const Post& post) { return !validation_hashes.contains(hash_post(post.text)); });
  std::erase_if(training_corpus.posts,
                [&](const Post& post) { return validation_hashes.contains(hash_post(post.text)); });
  if (training_corpus.posts.empty())
    throw UserError("{} has only posts that were held out for validation.", training_corpus.name());
  log_info("No --val: holding out {} posts for validation.", validation_corpus.posts.size());
  return validation_corpus;
}

void log_duplicates(const Corpus& corpus) {
  DatasetStatistics statistics(corpus.origin);
  for (const Post& post : corpus.posts) statistics.add(post);
  const DatasetStatistics::Duplicates duplicates = statistics.finish();
  if (duplicates.label_conflicts.count > 0) {
    log_warning("{} (conflicting labels: {}; duplicates: {}). `xmutest data check` lists them.",
                duplicates.label_conflicts.messages[0], duplicates.label_conflicts.count,
                duplicates.duplicate_texts.count);
  } else if (duplicates.duplicate_texts.count > 0) {
    log_info("{}: duplicates, which are trained on like other posts: {}.", corpus.name(),
             duplicates.duplicate_texts.count);
  }
}

}  // namespace

TrainingData read_training_data(const TrainOptions& options, const Manifest& parent_manifest) {
  TrainingData data{
      .training = read_labeled_corpus(options.training_path, options),
      .validation_file = options.validation_path.empty() ? parent_manifest.validation_file : options.validation_path};
  if (!options.read_options.is_binary) data.training.label_schema.label_set().check_size(data.training.name());
  log_duplicates(data.training);
  if (data.validation_file.empty()) {
    data.validation = split_validation_set(data.training, parent_manifest, options.seed);
    return data;
  }
  data.validation = options.validation_path.empty() ? reload_validation_set(parent_manifest, options)
                                                    : read_labeled_corpus(options.validation_path, options);
  return data;
}

void remove_leaked_posts(TrainingData& data, const Manifest& parent_manifest) {
  std::unordered_set<std::string> training_keys;
  for (const Post& post : data.training.posts) training_keys.insert(get_duplicate_key(post.text));
  const size_t leaked_count = std::erase_if(data.validation.posts, [&](const Post& post) {
    return training_keys.contains(get_duplicate_key(post.text)) ||
           parent_manifest.training_hashes.contains(hash_post(post.text));
  });
  if (data.validation.posts.empty()) {
    throw UserError(
        "all {} validation posts of {} are training posts too, so none is left to validate on. Give other posts with "
        "--val, or make the files with `xmutest data split`.",
        leaked_count, data.validation.name());
  }
  if (leaked_count > 0)
    log_info("{}: validation posts left out, since they are training posts too: {}.", data.validation.name(),
             leaked_count);
}

LabelSet resolve_training_labels(TrainingData& data, const TrainOptions& options) {
  const LabelSchema& schema = data.training.label_schema;
  if (schema.label_set().size() < 2) {
    throw UserError("{}: every post has the label {}. Training needs at least two classes.", data.training.name(),
                    quote_values(schema.label_set().names()));
  }
  schema.check_benign_labels_resolved();
  LabelSet label_set = schema.label_set().merge_classes(options.read_options.is_binary);
  static_cast<void>(label_set.get_binary_class_index(/*is_benign_class=*/false));
  align_labels(data.training, label_set, options.read_options.is_binary);
  align_labels(data.validation, label_set, options.read_options.is_binary, /*is_same_schema=*/true);
  label_set.log_benign_label();
  return label_set;
}

void align_training_labels(TrainingData& data, const TrainOptions& options, LabelSet label_set) {
  static_cast<void>(label_set.require_benign_index());
  label_set.log_benign_label();
  if (options.read_options.is_binary && label_set.size() != 2)
    throw UserError("--binary needs a model of two classes, but this one has {}.", quote_values(label_set.names()));
  align_labels(data.training, label_set, options.read_options.is_binary);
  align_labels(data.validation, label_set, options.read_options.is_binary, /*is_same_schema=*/true);
}

// An n-gram explanation depends on the text alone, so the ids need not be unique.
void load_targets(Corpus& training_corpus, const TrainOptions& options) {
  std::unordered_map<std::string, Mask> rationale_by_hash;
  for (const Explanation& record : read_word_explanations(options.targets_path, "").records) {
    if (record.targets_harmful_class()) {
      throw UserError(
          "--targets {} is of --method {}, which does not explain benign posts. Make it with --method ngram.",
          options.targets_path, record.method);
    }
    rationale_by_hash.try_emplace(hash_post(record.text.value_or("")), record.rationale);
  }
  for (Post& post : training_corpus.posts) {
    post.soft_labels.clear();
    post.rationale = rationale_by_hash[hash_post(post.text)];
    if (post.rationale.size() == count_words(post.text)) continue;
    throw UserError("{} has no rationale for the post {} ({}). Give the results of `xmutest explain` on that file.",
                    options.targets_path, quote(post.text), training_corpus.format_location(post));
  }
}

void load_rationales(TrainingData& data, const TrainOptions& options, const LabelSet& label_set) {
  const ExplanationFile file = read_word_explanations(options.rationales_path, options.read_options.encoding);
  LabelSet record_label_set = get_predicted_label_set(file.records, {});
  if (!record_label_set.get_benign_index()) record_label_set.set_benign_labels(label_set.get_benign_names());
  std::vector<Post*> harmful_posts;
  Corpus harmful_corpus{.origin = data.training.origin};
  for (Corpus* corpus : {&data.training, &data.validation}) {
    if (corpus == &data.validation && !data.validation_file.empty()) continue;
    for (Post& post : corpus->posts) {
      post.rationale.clear();
      post.soft_labels.clear();
      if (label_set.is_benign_label(post.label)) continue;
      harmful_posts.push_back(&post);
      harmful_corpus.posts.push_back(post);
    }
  }
  size_t rationale_count = 0;
  LlmCoverage coverage;
  for (size_t i = 0; const Explanation& record : match_explanations(harmful_corpus, file)) {
    Post& post = *harmful_posts[i++];
    coverage.add(record.llm_annotation.status);
    post.rationale = record.rationale;
    // In a merged record, the LLM's words are kept regardless of the classifier's prediction.
    const bool is_benign = explains_harmful_class(record, record_label_set) == false;
    for (size_t word_index = 0; is_benign && word_index < post.rationale.size(); ++word_index) {
      if (record.word_sources.empty() || !record.is_word_marked_harmful(word_index)) post.rationale[word_index] = 0;
    }
    rationale_count += count_nonzero(post.rationale) > 0 ? 1U : 0U;
  }
  if (rationale_count == 0) {
    throw UserError("{} marks no word of any harmful post of {}. Omit --rationales to train on labels alone.",
                    file.origin.name, harmful_corpus.name());
  }
  log_info("{}: rationales for {} of the {} harmful posts; marks on benign posts are ignored.", file.origin.name,
           rationale_count, harmful_posts.size());
  if (coverage.get_total_count() > 0)
    log_info("Coverage: the LLM answered for {} harmful posts.", coverage.describe_counts());
}

}  // namespace xmutest
