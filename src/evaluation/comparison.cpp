#include "xmutest/evaluation/comparison.h"

#include <fmt/ranges.h>

#include <map>
#include <numeric>

namespace xmutest {
namespace {

std::vector<Scorer> make_scorers(const System& system, std::span<const size_t> indices) {
  std::vector<Scorer> scorers;
  for (const EvaluationRun& run : system.runs) {
    std::vector<ExampleMetrics> selected_metrics;
    for (const size_t index : indices) selected_metrics.push_back(run.example_metrics[index]);
    scorers.emplace_back(std::move(selected_metrics), run.explainer_column.label_set.get_benign_index().value_or(0),
                         run.protocol);
  }
  return scorers;
}

std::vector<ScoreRow> compute_score_rows(std::span<const size_t> indices, std::span<const System* const> systems,
                                         size_t reference_index, const ScoringOptions& options) {
  std::vector<std::vector<Scorer>> scorers;
  for (const System* system : systems) scorers.push_back(make_scorers(*system, indices));
  std::vector<ScoreRow> rows;
  for (const Estimates& metrics :
       run_bootstrap(scorers, reference_index, static_cast<size_t>(options.resample_count))) {
    const size_t i = rows.size();
    Scores& scores = rows.emplace_back(systems[i]->name).scores = systems[i]->runs.front().scores;
    scores.metrics = metrics;
    scores.bias_groups = scorers[i].front().compute_bias_groups();
  }
  return rows;
}

/// Returns a baseline on the posts that `reference_run` scored. It selects every word if `selects_all_words`, else the
/// top-k words by random scores.
System make_trivial_baseline(const EvaluationRun& reference_run, bool selects_all_words, const Explainer& explainer) {
  EvaluationRun run{.scores = {.protocol = reference_run.scores.protocol,
                               .method = selects_all_words ? "all" : "random",
                               .post_count = reference_run.scores.post_count,
                               .excluded_post_count = reference_run.scores.excluded_post_count,
                               .scored_subset = reference_run.scores.scored_subset,
                               .scored_post_count = reference_run.scores.scored_post_count},
                    .protocol = reference_run.protocol,
                    .example_metrics = std::vector<ExampleMetrics>(reference_run.example_metrics.size())};
  for (const size_t i : reference_run.scored_indices) {
    const WordSequence words = to_word_sequence(split_words(reference_run.posts[i].text));
    Explanation record{.rationale = Mask(words.size(), 1)};
    if (!selects_all_words) {
      record.scores = explainer.generate_random_scores(words);
      record.rationale = select_top_k(record.scores, reference_run.scores.top_k);
    }
    run.example_metrics[i].rationale_counts = reference_run.compute_overlap(i, record);
    run.example_metrics[i].metric_values.emplace_back(Metric::rationale_words, count_nonzero(record.rationale));
  }
  return {.name = selects_all_words ? "Every word" : "Random words", .runs = {run}};
}

/// Returns the random and all-words baselines, or none if no system was compared with human rationales.
std::vector<System> make_trivial_baselines(std::span<const System> systems, size_t reference_index,
                                           const Explainer& explainer) {
  const auto has_plausibility = [](const System& system) {
    return std::ranges::any_of(system.runs.front().example_metrics,
                               [](const ExampleMetrics& metrics) { return metrics.rationale_counts.has_value(); });
  };
  const auto reference_system = has_plausibility(systems[reference_index])
                                    ? systems.begin() + static_cast<ptrdiff_t>(reference_index)
                                    : std::ranges::find_if(systems, has_plausibility);
  if (reference_system == systems.end()) return {};
  return {make_trivial_baseline(reference_system->runs.front(), false, explainer),
          make_trivial_baseline(reference_system->runs.front(), true, explainer)};
}

std::vector<std::string> make_table_notes(const ScoreTable& table, std::span<const System> systems,
                                          size_t reference_index, const ScoringOptions& options) {
  const Scores& scores = table.rows[reference_index].scores;
  std::vector<std::string> notes{scores.describe_posts()};
  if (options.resample_count > 0) notes[0] += " Each pair of numbers is a 95% bootstrap interval over the posts.";
  if (const size_t seed_count = systems[reference_index].runs.size(); seed_count > 1) {
    notes[0] += fmt::format(" Each value is the mean ± the standard deviation over {} seeds.", seed_count);
  }
  std::map<std::string, std::vector<std::string>> systems_by_note;
  for (const ScoreRow& row : std::span(table.rows).first(systems.size())) {
    systems_by_note[row.scores.describe_coverage()].push_back(row.name);
    if (row.scores.training_overlap_count > 0) systems_by_note[row.scores.describe_leakage()].push_back(row.name);
    if (scores.top_k && !row.scores.top_k)
      systems_by_note["Without scores, the rationales keep their own length."].push_back(row.name);
  }
  systems_by_note.erase("");
  for (const auto& [table_note, system_names] : systems_by_note) {
    notes.push_back(system_names.size() == systems.size()
                        ? table_note
                        : fmt::format("{}: {}", fmt::join(system_names, ", "), table_note));
  }
  return notes;
}

}  // namespace

ScoreTable compare_systems(std::string title, std::span<const System> systems, size_t reference_index,
                           const ScoringOptions& options, bool with_trivial_baselines) {
  const EvaluationRun& reference_run = systems[reference_index].runs.front();
  const std::vector<System> trivial_baselines =
      with_trivial_baselines ? make_trivial_baselines(systems, reference_index, options.explainer)
                             : std::vector<System>();
  std::vector<const System*> all_systems;
  for (const std::span<const System> system_group : {systems, std::span(trivial_baselines)}) {
    for (const System& system : system_group) all_systems.push_back(&system);
  }
  std::vector<size_t> indices(reference_run.posts.size());
  std::ranges::iota(indices, 0);
  ScoreTable table{.title = std::move(title),
                   .protocol = reference_run.scores.protocol,
                   .reference_row_name = systems[reference_index].name,
                   .rows = compute_score_rows(indices, all_systems, reference_index, options)};
  for (size_t i = 0; auto& [name, kind, annotation, scores, sweep_value] : table.rows) {
    if (i++ >= systems.size()) kind = ScoreRow::Kind::trivial_baseline;
    if (const auto fraction = scores.status_coverage.get_ok_fraction())
      scores.metrics[Metric::coverage] = {.value = *fraction};
    if (const auto fraction = scores.harmful_status_coverage.get_ok_fraction())
      scores.metrics[Metric::coverage_harmful] = {.value = *fraction};
  }
  table.notes = make_table_notes(table, systems, reference_index, options);
  return table;
}

ScoreTable compare_slices(const ReferenceDataset& gold, std::span<const size_t> common_indices,
                          std::span<const System> systems, const ScoringOptions& options) {
  std::map<std::string, std::vector<size_t>> indices_by_slice;
  for (size_t i = 0; i < common_indices.size(); ++i) indices_by_slice[gold.slices[common_indices[i]]].push_back(i);
  const std::string& protocol = systems.front().runs.front().scores.protocol;
  ScoreTable table{.title = fmt::format("By {}, protocol {}", options.slice_column, protocol),
                   .kind = ScoreTable::Kind::slices,
                   .protocol = protocol,
                   .row_heading = options.slice_column};
  for (const auto& [slice_name, indices] : indices_by_slice) {
    for (const System& system : systems) {
      const EvaluationRun& run = system.runs.front();
      ScoreRow row = compute_score_rows(indices, std::array{&system}, 0, options).front();
      row.name = systems.size() > 1 ? slice_name + ": " + system.name : slice_name;
      row.scores.post_count = indices.size();
      row.scores.scored_post_count = static_cast<size_t>(
          std::ranges::count_if(indices, [&](size_t i) { return !run.example_metrics[i].metric_values.empty(); }));
      row.scores.excluded_post_count = 0;
      row.scores.status_coverage = row.scores.harmful_status_coverage = {};
      row.scores.training_overlap_count = row.scores.validation_overlap_count = std::nullopt;
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

void add_posts_to_report(Report& report, std::span<const System> systems, size_t reference_index) {
  report.posts = systems[reference_index].runs.front().posts;
  for (const System& system : systems) {
    report.explainer_columns.push_back(system.runs.front().explainer_column);
    report.explainer_columns.back().name = system.name;
  }
  std::ranges::stable_sort(report.explainer_columns, {}, [&](const ExplainerColumn& explainer_column) {
    return std::pair(explainer_column.name != systems[reference_index].name,
                     explainer_column.records.front().method != kLlmMethod);
  });
}

}  // namespace xmutest
