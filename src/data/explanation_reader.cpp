#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "cells.h"
#include "literal.h"
#include "xmutest/data/explanation.h"
#include "xmutest/io/csv.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/json.h"

namespace xmutest {
namespace {

struct ResultColumns {
  explicit ResultColumns(const Table& table) : column_count(table.columns().size()), is_escaped(is_xmutest_csv(table)) {
    const bool has_provenance = find_column(table, kBenignLabelsColumn).has_value();
    for (size_t i = 0; i < column_count; ++i) {
      const std::string name = is_escaped ? unescape_formula(table.columns()[i]) : table.columns()[i];
      if (const auto label = parse_probability_column(name)) {
        probability_columns.emplace_back(*label, i);
      } else if (!has_provenance &&
                 std::ranges::contains(kProvenanceColumns, normalize_column_name(name), normalize_column_name)) {
        extra_columns.names.push_back("input_" + name);
        extra_columns.indices.push_back(i);
      } else if (is_result_column(name)) {
        index_by_key[normalize_column_name(name)] = find_column(table, name);
      } else {
        extra_columns.names.push_back(name);
        extra_columns.indices.push_back(i);
      }
    }
  }

  /// `key` is a `normalize_column_name`.
  [[nodiscard]] std::optional<size_t> find_column_index(const char* key) const {
    const auto it = index_by_key.find(key);
    return it == index_by_key.end() ? std::nullopt : it->second;
  }

  size_t column_count;
  bool is_escaped;
  std::map<std::string, std::optional<size_t>, std::less<>> index_by_key;
  /// For CSV input, each class name with the index of its probability column.
  std::vector<std::pair<std::string, size_t>> probability_columns;
  PassthroughColumns extra_columns;
};

class RecordReader {
 public:
  RecordReader(const Table& table, const Row& row, const ResultColumns& columns)
      : table_(table), row_(row), columns_(columns), location_(table.origin().format_location(row.line)) {}

  [[nodiscard]] Explanation read_record() const {
    Explanation record{.id = std::string(trim(get_cell("id"))),
                       .text = read_text(),
                       .method = normalize_casefold(get_cell("method")),
                       .precision = get_cell("precision"),
                       .llm_annotation = {.status = parse_status(get_cell("status")),
                                          .reason = get_cell("reason"),
                                          .llm_name = get_cell("llm"),
                                          .reported_llm_name = get_cell("reportedllm"),
                                          .phrases = parse_strings("phrases"),
                                          .unmatched_phrases = parse_strings("unmatchedphrases")},
                       .agreement = parse_number(get_cell("agreement")),
                       .word_sources = parse_strings("sources")};
    if (record.id.empty()) {
      throw UserError("{}: the record has no id, which is required to match it to its post. The columns are {}.",
                      location_, quote_values(table_.columns()));
    }
    // Ignore any label or rationale that another tool wrote for a failed request.
    if (record.is_missing_prediction()) return record;
    record.label = trim(get_cell("label"));
    record.probabilities = read_probabilities();
    record.distances = parse_numbers(get_cell("distances")).value_or(std::vector<double>());
    const auto comprehensiveness = parse_number(get_cell("comprehensiveness"));
    const auto sufficiency = parse_number(get_cell("sufficiency"));
    if (comprehensiveness && sufficiency) record.faithfulness = {*comprehensiveness, *sufficiency};
    auto scores = parse_numbers(get_cell("scores"));
    auto rationale = parse_mask(get_cell("rationale"));
    if (!scores) throw UserError("{}: the scores {} are not a list of numbers.", location_, quote(get_cell("scores")));
    if (!rationale) {
      throw UserError("{}: the rationale {} is not a list of zeros and ones. Put real values in 'scores'.", location_,
                      quote(get_cell("rationale")));
    }
    record.scores = *std::move(scores);
    record.rationale = *std::move(rationale);
    if (!record.text && columns_.find_column_index("text") && get_cell("rationale") == "[]")
      record.text = "";  // A blank post.
    return record;
  }

  /// Records with equal provenance share `previous_provenance`.
  [[nodiscard]] std::shared_ptr<const Provenance> read_provenance(
      const std::shared_ptr<const Provenance>& previous_provenance) const {
    if (!columns_.find_column_index("benignlabels")) return nullptr;
    Provenance provenance{.benign_labels = parse_strings("benignlabels"),
                          .model_fingerprint = get_cell("modelfingerprint")};
    if (const std::string settings = get_cell("settings"); !settings.empty())
      provenance.settings = parse_json_object(settings, location_ + ", settings").dump();
    return previous_provenance && *previous_provenance == provenance
               ? previous_provenance
               : std::make_shared<Provenance>(std::move(provenance));
  }

 private:
  [[nodiscard]] std::string get_cell(const char* key) const {
    return std::string(xmutest::get_cell(row_, columns_.find_column_index(key)));
  }

  [[nodiscard]] std::vector<std::string> parse_strings(const char* key) const {
    const std::string text = get_cell(key);
    if (text.empty()) return {};
    if (const Json json = Json::parse(text, nullptr, false); json.is_array()) {
      if (std::ranges::all_of(json, [](const Json& item) { return item.is_string(); })) return json;
    }
    std::vector<std::string> strings;
    for (const Literal& item : parse_list(text).value_or(Literal()).items) strings.push_back(item.text);
    return strings;
  }

  /// Returns the `text` field or, if it is empty, the `words` field joined by spaces.
  [[nodiscard]] std::optional<std::string> read_text() const {
    std::string joined_words;
    for (const std::string& word : parse_strings("words")) joined_words += (joined_words.empty() ? "" : " ") + word;
    std::string text = get_cell("text");
    if (text.empty()) return joined_words.empty() ? std::nullopt : std::optional(joined_words);
    if (!joined_words.empty() && joined_words != text && normalize_casefold(joined_words) != normalize_casefold(text)) {
      throw UserError("{}: the words, {}, are not those of the text, {}. Words are separated by whitespace.", location_,
                      quote(joined_words), quote(text));
    }
    return text;
  }

  [[nodiscard]] std::vector<std::pair<std::string, double>> read_probabilities() const {
    std::vector<std::pair<std::string, double>> class_probabilities;
    const auto add_probability = [&](const std::string& name, std::string text) {
      std::ranges::replace(text, ',', '.');  // A spreadsheet's decimal comma.
      const auto numbers = parse_numbers(text);
      if (!numbers || numbers->size() != 1) {
        throw UserError("{}: the probability of {} is {}, not a number such as 0.93.", location_, quote(name),
                        quote(text));
      }
      class_probabilities.emplace_back(name, numbers->front());
    };
    if (const std::string text = get_cell("probabilities"); !text.empty()) {
      const Json object = parse_json_object(text, location_ + ", probabilities");
      for (const auto& [name, value] : object.items()) add_probability(name, value.dump());
    }
    if (std::max(class_probabilities.size(), columns_.probability_columns.size()) > kMaxClassCount)
      throw UserError("{}: the record has probabilities for over {} classes, which is the limit.", location_,
                      kMaxClassCount);
    if (std::ranges::any_of(columns_.probability_columns,
                            [&](const auto& entry) { return !xmutest::get_cell(row_, entry.second).empty(); })) {
      for (const auto& [name, column] : columns_.probability_columns)
        add_probability(name, std::string(xmutest::get_cell(row_, column)));
    }
    return class_probabilities;
  }

  const Table& table_;
  const Row& row_;
  const ResultColumns& columns_;
  std::string location_;
};

}  // namespace

struct ExplanationReader::State {
  ResultColumns columns;
  std::shared_ptr<const Provenance> provenance;
};

ExplanationReader::ExplanationReader(const fs::path& path, const std::string& encoding) {
  const auto is_known_column = [](std::string_view name) {
    const std::string key = normalize_column_name(name);
    return key == "id" || key == "label" || key == "rationale" || key == "scores";
  };
  table_ = open_table({.path = path, .encoding = encoding, .is_known_column = is_known_column});
  state_ = std::make_unique<State>(ResultColumns(*table_));
}

ExplanationReader::~ExplanationReader() = default;

const PassthroughColumns& ExplanationReader::get_extra_columns() const {
  return state_->columns.extra_columns;
}

bool ExplanationReader::has_word_explanations() const {
  return state_->columns.find_column_index("rationale") || state_->columns.find_column_index("scores");
}

std::optional<ExplanationRow> ExplanationReader::next() {
  ResultColumns& columns = state_->columns;
  Row row;
  if (!table_->next(row)) {
    if (has_word_explanations() || columns.find_column_index("label") || columns.find_column_index("probabilities") ||
        !columns.probability_columns.empty())
      return std::nullopt;
    throw UserError("{} has no 'rationale', 'scores', 'label' or 'probabilities' to score. Its columns are {}.",
                    table_->name(), quote_values(table_->columns()));
  }
  if (columns.column_count != table_->columns().size()) columns = ResultColumns(*table_);
  if (columns.is_escaped) std::ranges::transform(row.cells, row.cells.begin(), unescape_formula);
  const RecordReader reader(*table_, row, columns);
  ExplanationRow result{.record = reader.read_record(), .row = {.line_number = row.line}};
  result.record.provenance = state_->provenance = reader.read_provenance(state_->provenance);
  if (!columns.extra_columns.names.empty()) result.row.cells = std::move(row.cells);
  return result;
}

ExplanationFile read_explanations(const fs::path& path, const std::string& encoding) {
  ExplanationReader reader(path, encoding);
  ExplanationFile file{.origin = reader.table().origin()};
  while (auto entry = reader.next()) {
    file.records.push_back(std::move(entry->record));
    file.rows.push_back(std::move(entry->row));
  }
  file.columns = reader.table().columns();
  file.has_word_explanations = reader.has_word_explanations();
  return file;
}

}  // namespace xmutest
