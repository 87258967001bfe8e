#include "resampling.h"

#include <cmath>

#include "shell_command.h"
#include "xmutest/commands/split_writer.h"
#include "xmutest/data/label_alignment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

constexpr double kValidationFraction = 0.1;

Dataset concatenate_datasets(std::span<const std::string> files, const ScoringOptions& scoring) {
  Dataset combined_dataset(files.front(), scoring.read_options, scoring.model.benign_labels);
  for (const std::string& name : files.subspan(1)) {
    Dataset next_dataset(name, scoring.read_options, scoring.model.benign_labels);
    if (has_benign_conflict(next_dataset.corpus.label_schema, combined_dataset.corpus.label_schema.label_set())) {
      throw UserError("{}: {}, unlike in {}. Give both files the same labels.", name,
                      next_dataset.corpus.label_schema.describe_evidence(), files.front());
    }
    if (next_dataset.corpus.columns != combined_dataset.corpus.columns) combined_dataset.extra_columns = {};
    combined_dataset.has_rationales |= next_dataset.has_rationales;
    combined_dataset.corpus.has_labels &= next_dataset.corpus.has_labels;
    std::ranges::move(next_dataset.corpus.posts, std::back_inserter(combined_dataset.corpus.posts));
  }
  if (!combined_dataset.corpus.has_labels)
    throw UserError("--folds and --resplits need labels in {}. Choose the column with --label-column.",
                    quote_values(files));
  for (size_t post_number = 1; Post& post : combined_dataset.corpus.posts) post.id = std::to_string(post_number++);
  return combined_dataset;
}

std::vector<Split> assign_splits(std::span<const Post> posts, const Resampling& resampling, size_t index,
                                 Random random) {
  if (resampling.fold_count)
    return split_posts_by_folds(posts, resampling.get_split_count(), index, kValidationFraction, random);
  return split_posts_randomly(posts, kValidationFraction * (1 - resampling.test_fraction), resampling.test_fraction,
                              random.fork(index));
}

void average_row(ScoreRow& row, std::span<const ScoreRow* const> split_rows) {
  row.scores.post_count = row.scores.scored_post_count = 0;
  row.scores.bias_groups.clear();
  for (const ScoreRow* split_row : split_rows) {
    row.scores.post_count += split_row->scores.post_count;
    row.scores.scored_post_count += split_row->scores.scored_post_count;
  }
  for (size_t metric_index = 0; auto& estimate : row.scores.metrics.values) {
    std::vector<double> split_values;
    for (const ScoreRow* split_row : split_rows) {
      if (const auto& split_estimate = split_row->scores.metrics.values[metric_index])
        split_values.push_back(split_estimate->value);
    }
    estimate =
        split_values.size() == split_rows.size() ? std::optional(Estimate::from_runs(split_values)) : std::nullopt;
    ++metric_index;
  }
}

/// `split_tables` holds the same table of each report.
ScoreTable average_table(std::span<const ScoreTable* const> split_tables, const std::string& description) {
  ScoreTable table = *split_tables.front();
  table.reference_row_name.clear();
  for (ScoreRow& row : table.rows) {
    if (row.kind == ScoreRow::Kind::published || row.kind == ScoreRow::Kind::not_run) continue;
    std::vector<const ScoreRow*> matching_rows;
    for (const ScoreTable* split_table : split_tables) {
      const auto it = std::ranges::find_if(split_table->rows, [&](const ScoreRow& other_row) {
        return other_row.name == row.name && other_row.kind == row.kind;
      });
      if (it != split_table->rows.end()) matching_rows.push_back(&*it);
    }
    if (matching_rows.size() == split_tables.size()) {
      average_row(row, matching_rows);
    } else {
      row = {.name = row.name,
             .kind = ScoreRow::Kind::not_run,
             .annotation = "not in every split",
             .sweep_value = row.sweep_value};
    }
  }
  // The first note counts one split's posts.
  const bool is_scored = !split_tables.front()->reference_row_name.empty();
  table.notes.erase(table.notes.begin(), table.notes.begin() + (is_scored ? 1 : 0));
  table.notes.insert(table.notes.begin(), description);
  return table;
}

}  // namespace

void Resampling::register_options(Options& options) {
  options.add("folds", fold_count, "Number of stratified folds for cross-validation").set_range(2, 100);
  options.add("resplits", resplit_count, "Number of random splits, as an alternative to --folds").set_range(2, 100);
  options.add("test-share", test_fraction, "With --resplits: the fraction of each label for testing")
      .set_range(0.01, 0.9);
}

void Resampling::validate() const {
  if (fold_count && resplit_count) throw UserError("--folds and --resplits are two ways to split. Choose one.");
  if (!resplit_count && test_fraction != Resampling().test_fraction) throw UserError("--test-share is for --resplits.");
}

std::string format_split_name(const Resampling& resampling, size_t index) {
  return fmt::format("{}-{}", resampling.fold_count ? "fold" : "split", index + 1);
}

SplitFiles get_split_files(const fs::path& directory) {
  const fs::path data_directory = directory / "data";
  return {.train = data_directory / "train.jsonl",
          .val = data_directory / "val.jsonl",
          .test = data_directory / "test.jsonl",
          .harmful = data_directory / "harmful.jsonl"};
}

void write_splits(std::span<const std::string> files, const Suite& suite, const ScoringOptions& scoring,
                  const fs::path& output_directory) {
  if (scoring.read_options.combine_mode == ReadOptions::CombineMode::mean)
    throw UserError("--combine mean is not for --folds and --resplits, whose files hold one rationale for each post.");
  // Cluster jobs may be reading the files, so they are rewritten only if their cache key has changed.
  Sha256 hash;
  for (const std::string& file : files) hash.update(compute_sha256(read_file(file)));
  hash.update(get_non_default_options(AllReadOptions{scoring.read_options}).dump() +
              get_non_default_options(suite.resampling).dump());
  hash.update(std::to_string(suite.seeds[0]));
  for (const std::string& label : scoring.model.benign_labels) hash.update(label);
  const std::string cache_key = hash.finalize_hex();
  std::optional<Dataset> combined_dataset;
  for (size_t index = 0; index < suite.resampling.get_split_count(); ++index) {
    const fs::path data_directory = output_directory / format_split_name(suite.resampling, index) / "data";
    if (fs::exists(data_directory / ".source") && read_file(data_directory / ".source") == cache_key) continue;
    if (!combined_dataset) combined_dataset.emplace(concatenate_datasets(files, scoring));
    const auto split_assignments = assign_splits(combined_dataset->corpus.posts, suite.resampling, index,
                                                 Random(static_cast<uint64_t>(suite.seeds[0])));
    if (!std::ranges::contains(split_assignments, Split::test) || !std::ranges::contains(split_assignments, Split::val))
      throw UserError("{} has too few different posts for {} splits.", quote_values(files),
                      suite.resampling.get_split_count());
    fs::remove(data_directory / ".source");
    static_cast<void>(
        SplitDirectory({.output_directory = data_directory, .format = TableFormat::jsonl, .overwrite = true},
                       files.front())
            .write(*combined_dataset, split_assignments));
    write_file(data_directory / ".source", cache_key);
  }
}

Suite remove_read_options(Suite suite) {
  for (const std::string& name : list_option_names<AllReadOptions>()) {
    if (name != "binary") suite.settings.erase(name);
  }
  // Splits have different test posts, so a paired bootstrap does not apply.
  suite.settings["resamples"] = 0;
  for (const Suite::Table& table : suite.tables) {
    if (std::ranges::all_of(table.rows, &std::string::empty, &Suite::Row::file)) continue;
    throw UserError("{}: a row with a 'file' is of one set of test posts, so it cannot be resampled.", suite.name);
  }
  return suite;
}

Report average_reports(std::span<const Report> reports, const Resampling& resampling) {
  const std::string description = fmt::format(
      "A figure is the mean ± the standard deviation over {} {}.", reports.size(),
      resampling.fold_count
          ? "stratified folds"
          : fmt::format("random splits, each with {:.0f}% of the posts for testing", 100 * resampling.test_fraction));
  Report average_report{.title = reports[0].title, .curves = reports[0].curves};
  for (const ScoreTable& table : reports[0].tables) {
    std::vector<const ScoreTable*> matching_tables;
    for (const Report& report : reports) {
      const auto it = std::ranges::find(report.tables, table.title, &ScoreTable::title);
      if (it != report.tables.end()) matching_tables.push_back(&*it);
    }
    if (matching_tables.size() == reports.size())
      average_report.tables.push_back(average_table(matching_tables, description));
  }
  Json provenance = Json::parse(reports[0].provenance);
  provenance.erase("posts_hash");
  provenance["sha256"] = Json::array();
  for (const Report& report : reports) provenance["sha256"].push_back(Json::parse(report.provenance)["sha256"]);
  provenance.update(get_non_default_options(resampling));
  average_report.provenance = provenance.dump();
  return average_report;
}

}  // namespace xmutest
