#include <fmt/ranges.h>

#include <map>

#include "formatted_table.h"
#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

using Line = std::vector<std::string>;

/// The text on one line, with each key of `escapes` replaced.
std::string escape_text(std::string_view text, const std::map<std::string_view, std::string_view>& escapes) {
  const std::string single_line = escape_control_characters(normalize_whitespace(text));
  std::string result;
  for (std::string_view remaining_text = single_line; !remaining_text.empty();) {
    const auto it =
        std::ranges::find_if(escapes, [&](const auto& entry) { return remaining_text.starts_with(entry.first); });
    result += it == escapes.end() ? remaining_text.substr(0, 1) : it->second;
    remaining_text.remove_prefix(it == escapes.end() ? 1 : it->first.size());
  }
  return result;
}

std::string escape_markdown(std::string_view text) {
  return escape_text(text, {{"\\", "\\\\"},
                            {"|", "\\|"},
                            {"*", "\\*"},
                            {"_", "\\_"},
                            {"`", "\\`"},
                            {"[", "\\["},
                            {"<", "&lt;"},
                            {"&", "&amp;"},
                            {"$", "\\$"},
                            {"~", "\\~"}});
}

std::string escape_latex(std::string_view text) {
  return escape_text(text, {{"\\", "\\textbackslash{}"},
                            {"{", "\\{"},
                            {"}", "\\}"},
                            {"$", "\\$"},
                            {"&", "\\&"},
                            {"#", "\\#"},
                            {"%", "\\%"},
                            {"_", "\\_"},
                            {"^", "\\textasciicircum{}"},
                            {"~", "\\textasciitilde{}"},
                            {"<", "\\textless{}"},
                            {">", "\\textgreater{}"},
                            {"|", "\\textbar{}"},
                            {"[", "{[}"},
                            {"*", "{*}"},
                            {"±", "$\\pm$"},
                            {"↓", "$\\downarrow$"}});
}

bool has_details(const FormattedTable::Row& row) {
  return std::ranges::any_of(row.cells, [](const FormattedTable::Cell& cell) { return !cell.detail.empty(); });
}

/// The first column and those from `begin_column` to `end_column`.
std::string format_aligned_columns(const std::vector<Line>& lines, const std::vector<size_t>& widths,
                                   size_t begin_column, size_t end_column) {
  std::string text;
  for (const Line& line : lines) {
    std::string row = fmt::format("{:<{}}", line[0], widths[0]);
    for (size_t column = begin_column; column < end_column; ++column)
      row += fmt::format("{:>{}}", line[column], widths[column] + 2);
    row.erase(row.find_last_not_of(' ') + 1);
    if (!row.empty()) text += row + "\n";
  }
  return text;
}

std::string format_latex_rows(const FormattedTable::Row& row) {
  Line values{escape_latex(row.name)};
  Line details{""};
  for (const FormattedTable::Cell& cell : row.cells) {
    const std::string value =
        cell.value.starts_with('-') ? "$-$" + escape_latex(cell.value.substr(1)) : escape_latex(cell.value);
    values.push_back(cell.is_highlighted ? "\\textbf{" + value + "}" : value);
    details.push_back(cell.detail.empty() ? "" : "{\\scriptsize (" + escape_latex(cell.detail) + ")}");
  }
  const std::string value_line = fmt::format("{} \\\\\n", fmt::join(values, " & "));
  return has_details(row) ? value_line + fmt::format("{} \\\\\n", fmt::join(details, " & ")) : value_line;
}

}  // namespace

std::string format_text(const FormattedTable& formatted_table) {
  constexpr size_t kMaxLineWidth = 120;
  std::vector<Line> lines{formatted_table.headings};
  for (const FormattedTable::Row& row : formatted_table.rows) {
    Line values{row.name};
    Line details{""};
    for (const FormattedTable::Cell& cell : row.cells) {
      values.push_back(cell.value);
      details.push_back(cell.detail);
    }
    lines.insert(lines.end(), {values, details});
  }
  std::vector<size_t> widths(formatted_table.headings.size());
  for (Line& line : lines) {
    for (size_t column = 0; std::string& cell : line) {
      cell = escape_control_characters(cell);
      widths[column] = std::max(widths[column], count_code_points(cell));
      ++column;
    }
  }
  std::string text = "\n" + escape_control_characters(formatted_table.title) + "\n";
  size_t end_column = 1;
  do {
    const size_t begin_column = end_column;
    for (size_t used_width = widths[0];
         end_column < widths.size() &&
         (end_column == begin_column || used_width + widths[end_column] + 2 <= kMaxLineWidth);
         ++end_column) {
      used_width += widths[end_column] + 2;
    }
    text += "\n" + format_aligned_columns(lines, widths, begin_column, end_column);
  } while (end_column < widths.size());
  if (!formatted_table.notes.empty()) text += "\n";
  for (const std::string& note : formatted_table.notes) text += escape_control_characters(note) + "\n";
  return text;
}

std::string format_markdown(const Report& report) {
  std::string text = fmt::format("# {}\n", escape_markdown(report.title));
  const auto add_line = [&](const Line& cells) { text += fmt::format("| {} |\n", fmt::join(cells, " | ")); };
  for (const FormattedTable& formatted_table : format_tables(report.tables)) {
    text +=
        fmt::format("\n{} {}\n\n", formatted_table.is_secondary ? "###" : "##", escape_markdown(formatted_table.title));
    Line line(formatted_table.headings.size());
    std::ranges::transform(formatted_table.headings, line.begin(), escape_markdown);
    add_line(line);
    add_line(Line(line.size(), "---"));
    for (const FormattedTable::Row& row : formatted_table.rows) {
      line = {escape_markdown(row.name)};
      for (const FormattedTable::Cell& cell : row.cells) {
        line.push_back((cell.is_highlighted ? "**" + cell.value + "**" : cell.value) +
                       (cell.detail.empty() ? "" : " (" + cell.detail + ")"));
      }
      add_line(line);
    }
    for (const std::string& note : formatted_table.notes) text += "\n" + escape_markdown(note) + "\n";
  }
  text += "\n## How this was made\n\n";
  for (const auto& [key, value] : get_provenance_entries(report))
    text += fmt::format("- {}: {}\n", escape_markdown(key), escape_markdown(value));
  return text;
}

std::string format_latex(const Report& report) {
  std::string text = fmt::format("% {}\n% Needs the packages booktabs and graphicx.\n", escape_latex(report.title));
  for (const auto& [key, value] : get_provenance_entries(report))
    text += fmt::format("% {}: {}\n", key, escape_text(value, {}));
  for (const FormattedTable& formatted_table : format_tables(report.tables)) {
    Line headings(formatted_table.headings.size());
    std::ranges::transform(formatted_table.headings, headings.begin(), escape_latex);
    text += fmt::format(
        "\n\\begin{{table*}}\n\\centering\n\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{"
        "%\n\\begin{{tabular}}{{l{}}}\n"
        "\\toprule\n{} \\\\\n\\midrule\n",
        std::string(headings.size() - 1, 'r'), fmt::join(headings, " & "));
    for (const FormattedTable::Row& row : formatted_table.rows) text += format_latex_rows(row);
    text +=
        fmt::format("\\bottomrule\n\\end{{tabular}}}}\n\\caption{{{}}}\n\\end{{table*}}\n",
                    escape_latex(fmt::format("{}. {}", formatted_table.title, fmt::join(formatted_table.notes, " "))));
  }
  return text;
}

}  // namespace xmutest
