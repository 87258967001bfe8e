#include "suite_tables.h"

#include "xmutest/evaluation/record_alignment.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

/// Returns why a row has not run, or an empty string if its steps are finished.
std::string describe_unfinished_row(const std::vector<RowRun>& runs) {
  for (const RowRun& run : runs) {
    for (const Step* step : run.steps) {
      if (step->is_finished()) continue;
      const std::string error_message = find_blocking_error(*step);
      return error_message.empty()        ? "not run"
             : error_message == kNoServer ? "not run: " + error_message
                                          : "not run: a step failed";
    }
  }
  return "";
}

Protocol parse_protocol(const std::string& name) {
  return static_cast<Protocol>(std::ranges::find(kProtocolNames, name) - kProtocolNames.begin());
}

/// Describes how the test posts of `published_results` differ from the scored posts. Empty if they are the same.
std::string describe_data_difference(const Suite::PublishedResults& published_results, const ReferenceDataset& gold,
                                     size_t scored_count) {
  if (!published_results.note.empty()) return published_results.note;
  if (published_results.post_count && published_results.post_count != scored_count)
    return fmt::format("They are of {} test posts, and ours of {}.", *published_results.post_count, scored_count);
  if (published_results.posts_hash.empty()) return "Their test posts may not be the ones scored here.";
  return published_results.posts_hash == gold.compute_hash() && scored_count == gold.corpus.posts.size()
             ? ""
             : "They are of other test posts.";
}

/// Inserts each published row after the measured row of the same name, or else at the end.
void add_published_rows(ScoreTable& table, const Suite::PublishedResults& published_results,
                        const std::string& data_difference) {
  table.notes.push_back(fmt::format("Published figures are from {}. {}", published_results.source,
                                    data_difference.empty() ? "They are of the same test posts." : data_difference));
  for (ScoreRow row : published_results.rows) {
    row.annotation = data_difference.empty() ? "published" : "published, other data";
    const auto measured_row = std::ranges::find(table.rows, row.name, &ScoreRow::name);
    table.rows.insert(measured_row == table.rows.end() ? measured_row : measured_row + 1, row);
  }
}

std::string format_title(const Suite::Table& table, const std::string& protocol) {
  if (table.kind == ScoreTable::Kind::sweep) {
    return fmt::format("Sweep of {}, on the {} posts", table.axis, table.split == "val" ? "validation" : "test");
  }
  return fmt::format("{}, protocol {}", table.kind == ScoreTable::Kind::ablation ? "Ablation" : "Results", protocol);
}

class TableBuilder {
 public:
  TableBuilder(const Suite& suite, const PlannedTable& planned_table, const ReferenceDataset& gold,
               ScoringOptions options)
      : suite_(suite),
        planned_table_(planned_table),
        rows_(planned_table.table->rows),
        gold_(gold),
        options_(std::move(options)) {
    const bool is_main = planned_table.table->kind == ScoreTable::Kind::comparison;
    systems_.resize(is_main ? suite.protocols.size() : 1);
    std::vector<const Predictions*> prediction_set_pointers;
    for (size_t row_index = 0; row_index < rows_.size(); ++row_index) {
      if (!describe_unfinished_row(planned_table.runs[row_index]).empty()) continue;
      for (const RowRun& run : planned_table.runs[row_index]) {
        prediction_set_pointers.push_back(&predictions_by_row_[row_index].emplace_back(
            read_row_predictions(gold, rows_[row_index], run.explanations_path, options_)));
      }
    }
    common_indices_ = find_common_posts(gold, prediction_set_pointers);
  }

  void evaluate_rows(const fs::path& journal_directory, const std::string& build_fingerprint) {
    for (auto& [row_index, prediction_sets] : predictions_by_row_) {
      log_info("Scoring {}{}.", planned_table_.table->axis.empty() ? "" : planned_table_.table->axis + " ",
               rows_[row_index].name);
      for (auto& protocol_systems : systems_) protocol_systems.push_back({.name = rows_[row_index].name});
      for (size_t seed_index = 0; Predictions& predictions : prediction_sets) {
        const RowRun& run = planned_table_.runs[row_index][seed_index++];
        if (run.model_directory.empty()) {
          evaluate_run(predictions);
          continue;
        }
        const StoredModel model = StoredModel::find({.name = run.model_directory,
                                                     .label_names = run.label_names,
                                                     .benign_labels = options_.model.benign_labels,
                                                     .head_type = options_.model.head_type},
                                                    options_.read_options.is_binary);
        const auto classifier = model.load(options_.device_options);
        const std::string name = fmt::format("{} {} {}", planned_table_.table->key, rows_[row_index].name, seed_index);
        Journal journal(journal_directory / (compute_sha256(name).substr(0, 16) + ".journal"),
                        model.compute_cache_key() + classifier->precision() +
                            (run.training_step != nullptr ? run.training_step->build_fingerprint : build_fingerprint),
                        /*is_quiet=*/true);
        classifier->set_journal(journal);
        evaluate_run({.source_name = predictions.source_name,
                      .records = std::move(predictions.records),
                      .model = &model,
                      .classifier = classifier.get()});
      }
    }
  }

  void add_to_report(Report& report) const {
    const bool is_main = planned_table_.table->kind == ScoreTable::Kind::comparison;
    for (size_t protocol_index = 0; const std::vector<System>& systems : systems_) {
      ScoreTable table = make_table(systems, suite_.protocols[protocol_index++]);
      for (const Suite::PublishedResults& published_results : suite_.published_results) {
        if (is_main && published_results.protocol == table.protocol)
          add_published_rows(table, published_results,
                             describe_data_difference(published_results, gold_, common_indices_.size()));
      }
      report.tables.push_back(std::move(table));
      if (!is_main || systems.empty()) continue;
      if (!options_.slice_column.empty())
        report.tables.push_back(compare_slices(gold_, common_indices_, systems, options_));
      if (protocol_index == 1) add_posts_to_report(report, systems, find_reference_index(systems));
    }
  }

 private:
  void evaluate_run(const Predictions& predictions) {
    for (size_t protocol_index = 0; auto& protocol_systems : systems_) {
      options_.protocol = parse_protocol(suite_.protocols[protocol_index++]);
      protocol_systems.back().runs.push_back(evaluate_predictions(gold_, common_indices_, predictions, options_));
    }
  }

  [[nodiscard]] size_t find_reference_index(const std::vector<System>& systems) const {
    const auto it = std::ranges::find(systems, suite_.reference_row, &System::name);
    return it == systems.end() ? 0 : static_cast<size_t>(it - systems.begin());
  }

  [[nodiscard]] ScoreTable make_table(const std::vector<System>& systems, const std::string& protocol) const {
    ScoreTable table = systems.empty() ? ScoreTable{.protocol = protocol}
                                       : compare_systems("", systems, find_reference_index(systems), options_);
    table.title = format_title(*planned_table_.table, protocol);
    table.kind = planned_table_.table->kind;
    table.row_heading = planned_table_.table->axis;
    for (size_t row_index = 0; row_index < rows_.size(); ++row_index) {
      if (!predictions_by_row_.contains(row_index)) {
        table.rows.insert(table.rows.begin() + static_cast<ptrdiff_t>(row_index),
                          {.name = rows_[row_index].name,
                           .kind = ScoreRow::Kind::not_run,
                           .annotation = describe_unfinished_row(planned_table_.runs[row_index])});
      }
      table.rows[row_index].sweep_value = rows_[row_index].sweep_value;
    }
    return table;
  }

  const Suite& suite_;
  const PlannedTable& planned_table_;
  const std::vector<Suite::Row>& rows_;
  const ReferenceDataset& gold_;
  ScoringOptions options_;
  /// Maps the index of each finished row to one entry per seed.
  std::map<size_t, std::deque<Predictions>> predictions_by_row_;
  std::vector<size_t> common_indices_;
  /// [protocol][row that has run].
  std::vector<std::vector<System>> systems_;
};

}  // namespace

std::string find_blocking_error(const Step& step) {
  if (step.is_finished()) return "";
  for (const Step* dependency : step.dependencies) {
    if (std::string error_message = find_blocking_error(*dependency); !error_message.empty()) return error_message;
  }
  return step.error_message;
}

Predictions read_row_predictions(const ReferenceDataset& gold, const Suite::Row& row, const std::string& file,
                                 const ScoringOptions& options) {
  Predictions predictions{.source_name = file, .records = std::vector<Explanation>(gold.corpus.posts.size())};
  if (!file.empty()) {
    predictions.records =
        match_explanations(gold.corpus, read_explanations(file, row.file.empty() ? "" : options.read_options.encoding),
                           /*allow_missing=*/true);
  }
  // A post that the suite's steps did not explain does not count as missing: the model predicts it.
  for (size_t i = 0; row.file.empty() && i < predictions.records.size(); ++i)
    predictions.records[i].id = gold.corpus.posts[i].id;
  return predictions;
}

void add_tables(Report& report, const Suite& suite, const PlannedTable& planned_table, const ReferenceDataset& gold,
                ScoringOptions options, const fs::path& journal_directory, const std::string& build_fingerprint) {
  TableBuilder builder(suite, planned_table, gold, std::move(options));
  make_directories(journal_directory);
  builder.evaluate_rows(journal_directory, build_fingerprint);
  builder.add_to_report(report);
}

}  // namespace xmutest
