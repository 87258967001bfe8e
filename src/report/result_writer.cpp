#include "xmutest/report/result_writer.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "xmutest/text/unicode.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/error.h"
#include "xmutest/util/json.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

struct Style {
  std::string_view ansi_code, opening_marker, closing_marker;

  [[nodiscard]] std::string apply(std::string_view text, bool use_color) const {
    return use_color ? fmt::format("\x1b[{}m{}\x1b[0m", ansi_code, text)
                     : fmt::format("{}{}{}", opening_marker, text, closing_marker);
  }
};

// Orange versus blue, and background versus underline, are distinguishable for color-blind readers.
constexpr Style kHarmfulStyle{.ansi_code = "30;48;5;214", .opening_marker = "[[", .closing_marker = "]]"};
constexpr Style kBenignStyle{.ansi_code = "4;38;5;33", .opening_marker = "_", .closing_marker = "_"};
constexpr Style kLeastBenignStyle{.ansi_code = "4", .opening_marker = "~", .closing_marker = "~"};
constexpr Style kRemovedStyle{.ansi_code = "9;38;5;208", .opening_marker = "[-", .closing_marker = "-]"};
constexpr Style kAddedStyle{.ansi_code = "30;48;5;117", .opening_marker = "{+", .closing_marker = "+}"};
constexpr Style kHeadingStyle{.ansi_code = "1"};
constexpr Style kUnknownStyle{.ansi_code = "7", .opening_marker = "[", .closing_marker = "]"};

/// Rounds to two decimals, avoiding negative zero.
double round_for_display(double value) {
  return std::round(100 * value) / 100 + 0.0;
}

std::string format_rewrite_summary(const RewriteResult& rewrite_result) {
  using enum RewriteResult::Outcome;
  if (rewrite_result.outcome == none) return "";
  std::string line = rewrite_result.outcome == still_harmful ? "  STILL HARMFUL"
                                                             : fmt::format("  {}", rewrite_result.get_outcome_name());
  if (!rewrite_result.rewrite) {
    line += ": no rewrite was found";
  } else if (rewrite_result.outcome != unchanged) {
    line += fmt::format(": harm {:.2f} to {:.2f}, similarity {:.2f}", rewrite_result.original_harm_probability,
                        rewrite_result.rewrite->harm_probability, rewrite_result.rewrite->similarity);
  }
  return line + (rewrite_result.judge_harm_probability
                     ? fmt::format("  judged {:.2f}", *rewrite_result.judge_harm_probability)
                     : "");
}

std::string format_diff(std::string_view text, const Rewrite& rewrite, bool use_color) {
  const auto words = split_words(text);
  std::vector<std::string> displayed_words(words.size());
  std::ranges::transform(words, displayed_words.begin(), escape_control_characters);
  for (const auto& [index, new_word] : rewrite.replacements)
    displayed_words[index] =
        kRemovedStyle.apply(displayed_words[index], use_color) +
        (new_word.empty() ? "" : " " + kAddedStyle.apply(escape_control_characters(new_word), use_color));
  return fmt::to_string(fmt::join(displayed_words, " "));
}

std::optional<std::string> format_decision(const Explanation& record, const LabelSet& label_set) {
  return is_harmful(record, label_set).transform([](bool is_harmful_post) { return fmt::to_string(is_harmful_post); });
}

std::string format_heading(const Explanation& record, const LabelSet& label_set) {
  std::string line = record.id + (record.label.empty() ? "" : "  " + record.label);
  double probability = 0;
  for (const auto& [name, value] : record.probabilities) probability = std::max(probability, value);
  if (probability > 0) line += fmt::format(" {:.2f}", probability);
  if (label_set.is_benign_label(record.label) && is_harmful(record, label_set) == true)
    line += ", but harmful by the other classes together";
  if (const auto& faithfulness = record.faithfulness)
    line +=
        fmt::format("  comprehensiveness {:.2f}, sufficiency {:.2f}",
                    round_for_display(faithfulness->comprehensiveness), round_for_display(faithfulness->sufficiency));
  if (record.agreement) line += fmt::format("  agreement {:.2f}", *record.agreement);
  const LlmAnnotation& annotation = record.llm_annotation;
  if (annotation.has_failed())
    line += fmt::format("  (LLM: {})", get_status_name(annotation.status.value_or(LlmStatus::failed)));
  if (!annotation.unmatched_phrases.empty())
    line += fmt::format("  (not in the post: {})", quote_values(annotation.unmatched_phrases));
  return escape_control_characters(line) + format_rewrite_summary(record.rewrite_result);
}

}  // namespace

ResultFormat resolve_format(ResultFormat requested_format, const fs::path& path) {
  if (requested_format == ResultFormat::xlsx && path == "-" && isatty(STDOUT_FILENO) != 0) {
    throw UserError("--format xlsx cannot be written to a terminal. Name a file with -o.");
  }
  if (requested_format != ResultFormat::automatic) return requested_format;
  if (path == "-") return isatty(STDOUT_FILENO) != 0 ? ResultFormat::terminal : ResultFormat::jsonl;
  const std::string extension = normalize_casefold(path.extension().string());
  if (extension == ".jsonl") return ResultFormat::jsonl;
  if (extension == ".csv") return ResultFormat::csv;
  if (extension == ".xlsx") return ResultFormat::xlsx;
  if (extension == ".html") return ResultFormat::html;
  throw UserError("-o {}: the name must end in .jsonl, .csv, .xlsx or .html, unless --format is given.", path.string());
}

bool should_use_color() {
  return isatty(STDOUT_FILENO) != 0 && get_env("NO_COLOR").empty() && get_env("TERM") != "dumb";
}

std::string format_highlighted_post(const Explanation& record, const LabelSet& label_set, bool use_color) {
  const std::string text = record.text.value_or("");
  if (trim(text).empty() && record.rationale.empty())
    return fmt::format("{}  (blank)\n", escape_control_characters(record.id));
  const Style& class_style = explains_harmful_class(record, label_set).value_or(true) ? kHarmfulStyle
                             : record.targets_harmful_class()                         ? kLeastBenignStyle
                                                                                      : kBenignStyle;
  const Style& style = label_set.get_benign_index() ? class_style : kUnknownStyle;
  std::string lines = kHeadingStyle.apply(format_heading(record, label_set), use_color) + "\n ";
  if (const auto& rewrite = record.rewrite_result.rewrite)
    return lines + " " + format_diff(text, *rewrite, use_color) + "\n";
  for (size_t i = 0; const std::string_view word : split_words(text)) {
    const bool is_marked = !record.rationale.empty() && record.rationale[i] != 0;
    const Style& word_style = record.is_word_marked_harmful(i++) ? kHarmfulStyle : style;
    lines += " " + (is_marked ? word_style.apply(escape_control_characters(word), use_color)
                              : escape_control_characters(word));
  }
  return lines + "\n";
}

std::string format_legend(const Explanation& sample_record, const LabelSet& label_set, bool use_color) {
  if (sample_record.rewrite_result.outcome != RewriteResult::Outcome::none) {
    return fmt::format("{}  {}  {}\n", kRemovedStyle.apply("removed", use_color), kAddedStyle.apply("added", use_color),
                       kHarmfulStyle.apply("harmful, and left in place", use_color));
  }
  if (!label_set.get_benign_index()) return kUnknownStyle.apply("evidence for the predicted class", use_color) + "\n";
  return fmt::format("{}  {}\n", kHarmfulStyle.apply("evidence of harm", use_color),
                     sample_record.targets_harmful_class()
                         ? kLeastBenignStyle.apply("nearest to harm in a benign post", use_color)
                         : kBenignStyle.apply("evidence of harmlessness", use_color));
}

ResultWriter::ResultWriter(const fs::path& path, ResultFormat format, LabelSet label_set, ResultFields fields,
                           PassthroughColumns extra_columns)
    : extra_columns_(std::move(extra_columns)),
      format_(format),
      fields_(fields),
      label_set_(std::move(label_set)),
      benign_labels_json_(Json(label_set_.get_benign_names()).dump()),
      use_color_(path == "-" && should_use_color()),
      title_(path == "-" ? "Results" : path.stem().string()) {
  if (format == ResultFormat::html) {
    html_writer_ = std::make_unique<HtmlReportWriter>(path);
    return;
  }
  if (format == ResultFormat::csv || format == ResultFormat::xlsx) {
    std::vector<std::string> columns = get_result_columns(label_set_.names(), fields);
    columns.append_range(kProvenanceColumns);
    columns.append_range(extra_columns_.names);
    table_writer_ =
        create_table_writer(path, format == ResultFormat::csv ? TableFormat::csv : TableFormat::xlsx, columns);
    return;
  }
  file_ = std::make_unique<OutputFile>(path);
  is_legend_pending_ = format == ResultFormat::terminal && (fields.has_word_explanations || fields.has_rewrite);
}

void ResultWriter::set_provenance(std::string model_fingerprint, std::string settings) {
  provenance_ = {.model_fingerprint = std::move(model_fingerprint), .settings = std::move(settings)};
}

std::string ResultWriter::format_json_line(const Explanation& record) const {
  const Provenance& provenance = record.provenance ? *record.provenance : provenance_;
  const std::string& fingerprint = provenance.model_fingerprint;
  return to_json_line(
      record, fields_,
      fmt::format(R"(, "{}": {}, "{}": {}, "{}": {}, "{}": {}{})", kHarmfulColumn,
                  format_decision(record, label_set_).value_or("null"), kBenignLabelsColumn, benign_labels_json_,
                  kFingerprintColumn, fingerprint.empty() ? "null" : Json(fingerprint).dump(), kSettingsColumn,
                  provenance.settings, line_ending_));
}

std::vector<Cell> ResultWriter::format_row(const Post& post, const Explanation& record) const {
  const Provenance& provenance = record.provenance ? *record.provenance : provenance_;
  std::vector<Cell> cells = make_result_cells(record, label_set_.names(), fields_);
  cells.insert(cells.end(), {{format_decision(record, label_set_).value_or("")},
                             {benign_labels_json_, Cell::Type::list},
                             {provenance.model_fingerprint},
                             {provenance.settings, Cell::Type::list}});
  extra_columns_.append_cells(post, cells);
  return cells;
}

void ResultWriter::mark_as_shard(const std::string& shard_tag) {
  line_ending_.insert(0, fmt::format(R"(, "{}": "{}")", kShardField, shard_tag));
}

void ResultWriter::write(std::span<const Post> posts, std::span<const Explanation> records) {
  clear_status();
  if (html_writer_) {
    ExplainerColumn explainer_column{.label_set = label_set_};
    for (size_t i = 0; const Explanation& record : records) {
      explainer_column.name = record.method.empty() ? "model" : record.method;
      html_writer_->add_post(
          posts[i++], std::array{HtmlReportWriter::Prediction{.explainer_column = explainer_column, .record = record}});
    }
    return;
  }
  for (size_t i = 0; i < records.size(); ++i) {
    if (std::exchange(is_legend_pending_, false))
      file_->write(format_legend(records[i], label_set_, use_color_) + "\n");
    if (file_) {
      file_->write(format_ == ResultFormat::terminal ? format_highlighted_post(records[i], label_set_, use_color_)
                                                     : format_json_line(records[i]));
      continue;
    }
    table_writer_->write_row(format_row(posts[i], records[i]));
  }
  file_ ? file_->flush() : table_writer_->flush();
}

void ResultWriter::finish() {
  if (html_writer_) return html_writer_->finish({.title = title_});
  file_ ? file_->commit() : table_writer_->finish();
}

}  // namespace xmutest
