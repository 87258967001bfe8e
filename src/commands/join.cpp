#include "xmutest/commands/join.h"

#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include <set>

#include "post_stream.h"
#include "xmutest/data/label_alignment.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

/// A file that `--shard` wrote.
class ShardFile {
 public:
  explicit ShardFile(const std::string& name) : file_(read_explanations(name, "")) {
    if (get_cell(0, kShardField).empty())
      throw UserError("{} is not a shard's results. Those come from a command with --shard I/N.", name);
    const std::string shard_tag = get_cell(0, kShardField);
    shard = Shard::parse(shard_tag.substr(0, shard_tag.find(' ')));
    const Explanation& first_record = file_.records.front();
    run_id = fmt::format("{} shards{}", shard.count, shard_tag.substr(std::min(shard_tag.find(' '), shard_tag.size())));
    if (!first_record.method.empty()) run_id += ", method " + first_record.method;
    if (!first_record.llm_annotation.llm_name.empty()) run_id += ", LLM " + first_record.llm_annotation.llm_name;
    if (!first_record.precision.empty()) run_id += ", precision " + first_record.precision;
    if (const auto& provenance = first_record.provenance) {
      if (!provenance->model_fingerprint.empty()) run_id += ", model " + provenance->model_fingerprint;
      run_id += fmt::format(", benign {}, settings {}", quote_values(provenance->benign_labels), provenance->settings);
    }
  }

  [[nodiscard]] const std::string& name() const { return file_.origin.name; }
  [[nodiscard]] std::span<const Explanation> records() const { return file_.records; }

  [[nodiscard]] ResultFields get_result_fields() const {
    const auto has_column = [&](const char* name) { return std::ranges::contains(file_.columns, name); };
    return {.has_probabilities = !has_column("status") || has_column("agreement"),
            .has_word_explanations = has_column("rationale"),
            .has_faithfulness = has_column("comprehensiveness"),
            .has_llm_annotation = has_column("status"),
            .has_agreement = has_column("agreement"),
            .has_rewrite = has_column("outcome")};
  }

  /// Consumes the shard's next record, which must belong to `post`.
  Explanation consume_record(const Post& post, const std::string& posts_path) {
    if (consumed_count == file_.records.size())
      throw UserError("{} ends before the post {} of {}. Run that shard again.", name(), quote(post.id), posts_path);
    Explanation record = file_.records[consumed_count];
    // Ids that are positions in plain text can have been counted without its blank lines.
    const bool has_positional_ids = parse_numeric_label(record.id) && parse_numeric_label(post.id);
    if ((record.id != post.id && !has_positional_ids) ||
        canonicalize_text(record.text.value_or("")) != canonicalize_text(post.text)) {
      throw UserError("{}: this is not the post {} of {}. Name the file that the shards were run on.",
                      file_.format_location(consumed_count), quote(post.id), posts_path);
    }
    record.id = post.id;
    record.text = post.text;
    if (!get_cell(consumed_count, "outcome").empty()) record.rewrite_result = parse_rewrite_result(record);
    ++consumed_count;
    return record;
  }

  Shard shard;
  /// The model and settings, which are equal for all shards of one run.
  std::string run_id;
  size_t consumed_count = 0;

 private:
  [[nodiscard]] std::string get_cell(size_t record_index, std::string_view name) const {
    const auto column = static_cast<size_t>(std::ranges::find(file_.columns, name) - file_.columns.begin());
    return record_index < file_.rows.size() && column < file_.rows[record_index].cells.size()
               ? file_.rows[record_index].cells[column]
               : "";
  }

  [[nodiscard]] RewriteResult parse_rewrite_result(const Explanation& record) const try {
    const auto parse_cell = [&](const char* name) {
      return get_cell(consumed_count, name).empty() ? Json() : Json::parse(get_cell(consumed_count, name));
    };
    const auto& outcome_names = RewriteResult::kOutcomeNames;
    RewriteResult result{
        .outcome = static_cast<RewriteResult::Outcome>(
            std::ranges::find(outcome_names, get_cell(consumed_count, "outcome")) - outcome_names.begin())};
    if (record.label.empty()) {
      result.rewrite = Rewrite{.text = record.text.value_or("")};
      return result;
    }
    result.original_harm_probability = parse_cell("harm_before");
    if (!parse_cell("harm_judged").is_null()) result.judge_harm_probability = parse_cell("harm_judged").get<double>();
    for (const Json& alternative : parse_cell("runners_up"))
      result.alternatives.push_back({.text = alternative.at("rewrite"),
                                     .harm_probability = alternative.at("harm"),
                                     .similarity = alternative.at("similarity")});
    if (parse_cell("harm_after").is_null()) return result;
    Rewrite rewrite{.text = get_cell(consumed_count, "rewrite"),
                    .harm_probability = parse_cell("harm_after"),
                    .similarity = parse_cell("similarity")};
    for (const Json& replacement_json : parse_cell("replaced")) {
      if (replacement_json.at("index") >= count_words(record.text.value_or("")))
        throw UserError("{} is damaged. Run that shard again.", file_.format_location(consumed_count));
      rewrite.replacements.push_back({.index = replacement_json.at("index"), .new_word = replacement_json.at("with")});
    }
    result.rewrite = std::move(rewrite);
    return result;
  } catch (const Json::exception& error) {
    throw UserError("{} is damaged: {}. Run that shard again.", file_.format_location(consumed_count), error.what());
  }

  ExplanationFile file_;
};

std::map<size_t, ShardFile> read_shards(const JoinOptions& options) {
  std::map<size_t, ShardFile> shards;
  for (const std::string& name : options.shard_paths) {
    options.files.output.check_not_input_path(name, "one of the shards");
    if (fs::is_regular_file(name) && fs::is_empty(name)) continue;  // There were more shards than posts.
    ShardFile file(name);
    if (const ShardFile& reference_shard = shards.empty() ? file : shards.begin()->second;
        reference_shard.run_id != file.run_id) {
      throw UserError("{} ({}) and {} ({}) are of different runs. Name one run's shards.", reference_shard.name(),
                      reference_shard.run_id, name, file.run_id);
    }
    const size_t index = file.shard.index;
    if (const auto [entry, is_new] = shards.try_emplace(index, std::move(file)); !is_new)
      throw UserError("{} and {} are both shard {}. Name each shard once.", entry->second.name(), name, index);
  }
  if (shards.empty()) throw UserError("{} has no results.", quote_values(options.shard_paths));
  return shards;
}

}  // namespace

void JoinOptions::register_options(Options& options) {
  options.add("posts", files.input_path, "POSTS", "Input file that the shards were run on")
      .mark_positional()
      .mark_input();
  options.add("shards", shard_paths, "SHARD...", "The results of every shard, in any order")
      .mark_positional()
      .mark_input();
  files.output.register_options(options);
  register_benign_option(options, benign_labels);
  files.read_options.register_options(options);
}

void join(const JoinOptions& options) {
  std::map<size_t, ShardFile> shards = read_shards(options);
  const ShardFile& first_shard = shards.begin()->second;
  const size_t shard_count = first_shard.shard.count;
  PostStream stream(options.files, first_shard.get_result_fields());
  std::vector<Post> posts;
  while (auto post = stream.next()) posts.push_back(*std::move(post));
  std::vector<std::string> missing_shards;
  for (size_t index = 0; index < std::min(shard_count, posts.size()); ++index) {
    if (!shards.contains(index)) missing_shards.push_back(fmt::format("{}/{}", index, shard_count));
  }
  if (!missing_shards.empty())
    throw UserError("these shards are missing: {}. Run them, and name their files too.",
                    fmt::join(missing_shards, ", "));
  std::vector<Explanation> records;
  records.reserve(posts.size());
  for (const Post& post : posts)
    records.push_back(shards.at(records.size() % shard_count).consume_record(post, options.files.input_path));
  for (const auto& [index, file] : shards) {
    if (file.consumed_count < file.records().size())
      throw UserError("{} has posts that {} lacks. Name the file that it was run on.", file.name(),
                      options.files.input_path);
  }
  std::set<std::string> reported_llms;
  for (const Explanation& record : records) reported_llms.insert(record.llm_annotation.reported_llm_name);
  reported_llms.erase("");
  if (reported_llms.size() > 1) {
    throw UserError("the shards hold replies of different models, {}. Run them again with one server.",
                    quote_values(std::vector(std::from_range, reported_llms)));
  }
  stream.begin_output(get_predicted_label_set(records, options.benign_labels));
  stream.write(posts, records);
  stream.finish("");
}

}  // namespace xmutest
