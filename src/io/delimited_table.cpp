#include <algorithm>

#include "formats.h"
#include "grid.h"
#include "header.h"
#include "record_parser.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

/// Returns up to `max_row_count` records from `first_line` on, as far as their quoting is valid in `dialect`.
std::vector<Row> sample_rows(std::string_view text, Dialect dialect, size_t first_line, size_t max_row_count) {
  std::vector<Row> rows;
  RecordParser parser(text, dialect);
  try {
    parser.skip_to_line(first_line);
    for (Row row; rows.size() < max_row_count && parser.next(row);) rows.push_back(row);
  } catch (const UserError&) {
    return rows;
  }
  return rows;
}

/// Returns the separators that `format` allows, in tie-breaking order.
std::string_view get_separators(InputFormat format) {
  if (format == InputFormat::tsv) return "\t";
  return format == InputFormat::csv ? ",;" : "\t,;";
}

/// Splits each of the first lines at the separator that gives the most known names, and then the most cells.
std::vector<HeaderCandidate> collect_candidates(std::string_view text, const TableRequest& request) {
  const auto get_rank = [](const HeaderCandidate& candidate) {
    return std::pair(candidate.known_column_count, candidate.row.cells.size());
  };
  std::vector<HeaderCandidate> candidates;
  Scanner line_scanner(text);
  for (Row line; line_scanner.read_line(line) && (line.line <= kMaxHeaderSearchLines || candidates.empty());) {
    HeaderCandidate& best_candidate = candidates.emplace_back(line, kNoSeparator, request);
    for (const char separator : get_separators(request.format)) {
      for (Row& row : sample_rows(text, {.separator = separator}, line.line, 1)) {
        const char used_separator = row.cells.size() > 1 ? separator : kNoSeparator;
        HeaderCandidate candidate(std::move(row), used_separator, request);
        if (get_rank(candidate) > get_rank(best_candidate)) best_candidate = std::move(candidate);
      }
    }
  }
  return candidates;
}

Dialect get_dialect(std::string_view text, const HeaderCandidate& header, const TableRequest& request) {
  const bool is_csv = request.format == InputFormat::automatic
                          ? normalize_casefold(request.path.extension().string()) == ".csv"
                          : request.format == InputFormat::csv;
  Dialect dialect{.separator = header.separator, .has_space_after_separator = header.has_space_after_separator};
  if (header.separator != '\t' && (header.separator != kNoSeparator || is_csv)) return dialect;
  Scanner line_scanner(text);
  Row line;
  while (line_scanner.read_line(line) && line.line < header.row.line) {
  }
  // A quoted header shows that the file is quoted.
  if (!get_cell(line, 0).contains('"')) dialect.unquoted_column_count = header.row.cells.size();
  return dialect;
}

/// Whether most rows below `header` have its number of cells.
bool matches_rows_below(std::string_view text, const HeaderCandidate& header, const TableRequest& request) {
  const std::vector<Row> rows =
      sample_rows(text, get_dialect(text, header, request), header.row.line, kMaxHeaderSearchLines);
  const auto match_count = std::ranges::count_if(rows, [&](const Row& row) {
    return row.cells.size() >= header.nonblank_cell_count && row.cells.size() <= header.row.cells.size();
  });
  return 2 * (match_count - 1) > std::ssize(rows) - 1;  // rows[0] is the header.
}

/// The layout of a table without a header.
struct RowLayout {
  Dialect dialect;
  Row first_row{.line = 1, .cells = {""}};
  /// The number of sampled rows, and of those with as many cells as `first_row`.
  size_t row_count = 0;
  size_t match_count = 0;
};

/// Selects the separator that gives the most rows with the first row's number of cells.
RowLayout detect_row_layout(std::string_view text, InputFormat format) {
  RowLayout best_layout;
  Row first_line;
  Scanner(text).read_line(first_line);
  for (const char separator : get_separators(format)) {
    const auto tab_count = static_cast<size_t>(std::ranges::count(get_cell(first_line, 0), '\t'));
    Dialect dialect{.separator = separator, .unquoted_column_count = separator == '\t' ? tab_count + 1 : 0};
    const std::vector<Row> rows = sample_rows(text, dialect, 1, kMaxHeaderSearchLines);
    if (rows.empty() || rows[0].cells.size() == 1) continue;
    const size_t column_count = rows[0].cells.size();
    if (separator == '\t') dialect.unquoted_column_count = column_count;
    const auto match_count =
        static_cast<size_t>(std::ranges::count(rows, column_count, [](const Row& row) { return row.cells.size(); }));
    if (match_count <= best_layout.match_count) continue;
    best_layout = {.dialect = dialect, .first_row = rows[0], .row_count = rows.size(), .match_count = match_count};
  }
  return best_layout;
}

/// Throws if `source`, in which no header was identified, is ambiguous between a table and plain text.
void check_not_table(const TextSource& source, const HeaderCandidate& first_line) {
  const RowLayout layout = detect_row_layout(source.first_block(), InputFormat::automatic);
  const size_t min_row_count = first_line.known_column_count > 0 && !first_line.has_space_after_separator ? 2 : 3;
  if (layout.row_count < min_row_count || layout.match_count < layout.row_count) return;
  throw UserError(
      "{} looks like a table, but its first line ({}) has no cell 'text'. For a table, pass --text-column NAME, with "
      "--no-header and a number if the first line is a post. To read each line as a post, pass --input-format lines.",
      source.name(), quote_values(layout.first_row.cells));
}

class PlainTextTable final : public Table {
 public:
  explicit PlainTextTable(std::unique_ptr<TextSource> source)
      : Table({.name = source->name()}), source_(std::move(source)), scanner_(source_->make_scanner()) {
    columns_ = {"text"};
  }

  bool next(Row& row) override { return scanner_.read_line(row); }
  [[nodiscard]] bool is_plain_text() const override { return true; }

 private:
  std::unique_ptr<TextSource> source_;
  Scanner scanner_;
};

/// `first_row` is the header or, with `request.no_header`, the first data row.
std::unique_ptr<Table> open_grid(std::unique_ptr<TextSource> source, Dialect dialect, const Row& first_row,
                                 const TableRequest& request) {
  GridLayout layout{.no_header = request.no_header, .column_count = first_row.cells.size(), .is_delimited = true};
  if (dialect.separator == '\t') {
    // Editors strip trailing tabs. A cell after the post shows that the post is complete.
    layout.min_cell_count = find_text_column_index(request.no_header ? Row().cells : first_row.cells, request) + 2;
  }
  RecordParser parser(source->make_scanner(), dialect);
  parser.skip_to_line(first_row.line);
  const Origin origin{.name = source->name()};
  auto read_row = [parser, source_owner = std::shared_ptr(std::move(source))](Row& row) mutable {
    return parser.next(row);
  };
  return std::make_unique<GridTable>(origin, std::move(read_row), layout);
}

}  // namespace

std::unique_ptr<Table> open_plain_text(std::unique_ptr<TextSource> source) {
  return std::make_unique<PlainTextTable>(std::move(source));
}

std::unique_ptr<Table> open_delimited(std::unique_ptr<TextSource> source, const TableRequest& request) {
  const std::string_view text = source->first_block();
  if (request.no_header) {
    if (request.allow_plain_text) return open_plain_text(std::move(source));
    const RowLayout layout = detect_row_layout(text, request.format);
    return open_grid(std::move(source), layout.dialect, layout.first_row, request);
  }
  const std::vector<HeaderCandidate> candidates = collect_candidates(text, request);
  const auto has_matching_rows = [&](const HeaderCandidate& header) {
    return matches_rows_below(text, header, request);
  };
  const HeaderCandidate* header = request.allow_plain_text
                                      ? find_plain_text_header(candidates, request, has_matching_rows)
                                      : find_header(candidates, request, has_matching_rows);
  if (header == nullptr && request.allow_plain_text) {
    check_not_table(*source, candidates.at(0));
    log_info_once("{}: no header names a text column, so each line is read as a post.", source->name());
    return open_plain_text(std::move(source));
  }
  const HeaderCandidate& first_row = header != nullptr ? *header : candidates.at(0);
  const Dialect dialect = get_dialect(text, first_row, request);
  if (header == nullptr) {
    check_unnamed_header(sample_rows(text, dialect, first_row.row.line, kMaxHeaderSearchLines), request,
                         {.name = source->name()});
  }
  return open_grid(std::move(source), dialect, first_row.row, request);
}

}  // namespace xmutest
