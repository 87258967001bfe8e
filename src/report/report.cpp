#include "xmutest/report/report.h"

#include <nlohmann/json.hpp>

#include "formatted_table.h"
#include "xmutest/io/table_writer.h"
#include "xmutest/report/html_report.h"
#include "xmutest/report/report_files.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

const char* get_row_kind_name(const ScoreRow& row) {
  return std::array{"measured", "floor", "published", "not run"}.at(static_cast<size_t>(row.kind));
}

/// Writes one row per metric (long format), for plotting libraries and pivot tables.
void write_csv(const Report& report, const fs::path& path) {
  const std::vector<std::string> columns{"table", "protocol", "row",  "kind",      "remark",     "figure",
                                         "value", "low",      "high", "deviation", "difference", "p"};
  const auto table_writer = create_table_writer(path, TableFormat::csv, columns);
  const auto write_row = [&](std::vector<Cell> cells) {
    cells.resize(columns.size());
    table_writer->write_row(cells);
  };
  const auto make_number_cell = [](std::optional<double> value) {
    return Cell{value ? fmt::to_string(round_for_output(*value)) : "", Cell::Type::number};
  };
  for (const ScoreTable& table : report.tables) {
    for (const ScoreRow& row : table.rows) {
      const std::vector<Cell> leading_cells{
          {table.title}, {table.protocol}, {row.name}, {get_row_kind_name(row)}, {row.annotation}};
      if (row.kind == ScoreRow::Kind::not_run) write_row(leading_cells);
      for (const MetricInfo& metric_info : get_metric_infos()) {
        const auto& estimate = row.scores.metrics[metric_info.metric];
        if (!estimate) continue;
        const auto& [value, interval, deviation, difference] = *estimate;
        std::vector<Cell> cells = leading_cells;
        cells.insert(cells.end(), {{metric_info.key},
                                   make_number_cell(value),
                                   interval ? make_number_cell(interval->low) : Cell(),
                                   interval ? make_number_cell(interval->high) : Cell(),
                                   make_number_cell(deviation)});
        if (difference)
          cells.insert(cells.end(), {make_number_cell(difference->value), make_number_cell(difference->p_value)});
        write_row(cells);
      }
    }
  }
  for (const auto& [key, value] : get_provenance_entries(report)) write_row({{"provenance"}, {}, {key}, {}, {value}});
  table_writer->finish();
}

void write_html(const Report& report, const fs::path& path) {
  HtmlReportWriter writer(path);
  for (size_t i = 0; i < report.posts.size(); ++i) {
    std::vector<HtmlReportWriter::Prediction> predictions;
    predictions.reserve(report.explainer_columns.size());
    for (const ExplainerColumn& explainer_column : report.explainer_columns)
      predictions.push_back({.explainer_column = explainer_column, .record = explainer_column.records[i]});
    writer.add_post(report.posts[i], predictions);
  }
  writer.finish(report);
}

struct ReportFormat {
  std::string extension;
  void (*write)(const Report&, const fs::path&);
};

const std::vector<ReportFormat> kFormats{
    {".html", write_html},
    {".md", [](const Report& report, const fs::path& path) { write_file(path, format_markdown(report)); }},
    {".tex", [](const Report& report, const fs::path& path) { write_file(path, format_latex(report)); }},
    {".csv", write_csv},
    {".json", [](const Report& report, const fs::path& path) { write_json(path, report.to_json()); }}};

const ReportFormat& get_format(const fs::path& path) {
  const auto it = std::ranges::find(kFormats, normalize_casefold(path.extension().string()), &ReportFormat::extension);
  if (it != kFormats.end()) return *it;
  throw UserError("-o {}: the name must end in .html, .md, .tex, .csv or .json.", path.string());
}

}  // namespace

std::vector<TrainingCurve> make_training_curves(const Manifest& manifest) {
  std::vector<TrainingCurve> curves;
  for (int epoch_offset = 0; const StageRecord& stage : manifest.history) {
    curves.push_back({.name = fmt::format("Stage {}", stage.stage), .epochs = stage.epochs});
    for (EpochMetrics& epoch : curves.back().epochs) epoch.number += epoch_offset;
    epoch_offset += manifest.is_gated ? 0 : stage.best_epoch;
  }
  return curves;
}

std::string Report::to_text(bool include_secondary, size_t first_table_index) const {
  std::string text;
  for (const FormattedTable& formatted_table : format_tables(std::span(tables).subspan(first_table_index))) {
    if (include_secondary || !formatted_table.is_secondary) text += format_text(formatted_table);
  }
  return text;
}

Json Report::to_json() const {
  Json json{{"title", title}, {"provenance", Json::parse(provenance)}, {"tables", Json::array()}};
  for (const ScoreTable& table : tables) {
    Json rows = Json::array();
    for (const ScoreRow& row : table.rows) {
      rows.push_back({{"name", row.name}, {"kind", get_row_kind_name(row)}, {"remark", row.annotation}});
      if (row.kind != ScoreRow::Kind::not_run) rows.back().update(row.scores.to_json());
    }
    json["tables"].push_back({{"title", table.title},
                              {"protocol", table.protocol},
                              {"reference", table.reference_row_name.empty() ? Json() : Json(table.reference_row_name)},
                              {"notes", table.notes},
                              {"rows", rows}});
  }
  return json;
}

void Report::write(const fs::path& path) const {
  get_format(path).write(*this, path);
}

void stage_report(const Report& report, const fs::path& path, FileTransaction& transaction) {
  get_format(path).write(report, transaction.stage_named_output(path));
}

void Report::check_extension(const fs::path& path) {
  static_cast<void>(get_format(path));
}

}  // namespace xmutest
