#include "sheet_cells.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <optional>

#include "xmutest/text/unicode.h"

namespace xmutest {
namespace {

constexpr size_t kEscapeLength = 7;

/// Returns the UTF-16 code unit of an `_xHHHH_` escape at the start of `text`, or nullopt.
std::optional<char16_t> parse_escaped_unit(std::string_view text) {
  if (text.size() < kEscapeLength || !text.starts_with("_x") || text[6] != '_') return std::nullopt;
  uint16_t code_unit = 0;
  if (std::from_chars(&text[2], &text[6], code_unit, 16).ptr != &text[6]) return std::nullopt;
  return code_unit;
}

void append_unescaped(std::string& output, std::string_view text) {
  for (size_t offset = 0; (offset = text.find("_x")) != std::string_view::npos;) {
    output += text.substr(0, offset);
    text.remove_prefix(offset);
    std::u16string code_units;
    for (; const auto code_unit = parse_escaped_unit(text); text.remove_prefix(kEscapeLength)) code_units += *code_unit;
    output += code_units.empty() ? "_" : utf16_to_utf8(code_units);
    if (code_units.empty()) text.remove_prefix(1);
  }
  output += text;
}

/// Concatenates the `t` child of `item`, or that of each `r` (run) child. Phonetic hints (`rPh`) are skipped.
std::string read_rich_text(pugi::xml_node item) {
  std::string text;
  for (const pugi::xml_node node : item.children()) {
    const std::string_view name = get_local_name(node.name());
    if (name != "t" && name != "r") continue;
    for (const pugi::xml_node text_node : (name == "t" ? node : find_child(node, "t")).children())
      append_unescaped(text, text_node.value());
  }
  return text;
}

}  // namespace

CellReader::CellReader(pugi::xml_node workbook, pugi::xml_node shared_strings, pugi::xml_node styles)
    : is_1904_epoch_(find_child(workbook, "workbookPr").attribute("date1904").as_bool()) {
  for (const pugi::xml_node item : shared_strings.children()) {
    if (get_local_name(item.name()) == "si") shared_strings_.push_back(read_rich_text(item));
  }
  std::map<unsigned, NumberFormat> custom_formats;
  for (const pugi::xml_node format : find_child(styles, "numFmts").children()) {
    custom_formats[format.attribute("numFmtId").as_uint()] =
        NumberFormat::parse_format_code(format.attribute("formatCode").value());
  }
  for (const pugi::xml_node style : find_child(styles, "cellXfs").children()) {
    const unsigned format_id = style.attribute("numFmtId").as_uint();
    number_formats_.push_back(custom_formats.contains(format_id) ? custom_formats[format_id]
                                                                 : NumberFormat::get_builtin_format(format_id));
  }
}

std::string CellReader::format_number(pugi::xml_text value, size_t style_index) const {
  if (style_index < number_formats_.size() && number_formats_[style_index].type != NumberFormat::Type::general) {
    if (auto text = number_formats_[style_index].format_value(value.as_double(), is_1904_epoch_))
      return *std::move(text);
  }
  // Excel stores 17 significant digits, so 1.1 is 1.1000000000000001.
  constexpr size_t kMaxExactLength = 16;
  const std::string_view raw_value = value.get();
  return raw_value.size() > kMaxExactLength && raw_value.contains('.') ? fmt::to_string(value.as_double())
                                                                       : std::string(raw_value);
}

bool CellReader::read_cell(pugi::xml_node cell, bool is_text_column, std::string& text) const {
  const std::string_view type = cell.attribute("t").value();
  const pugi::xml_text value = find_child(cell, "v").text();
  const std::string_view raw_value = value.get();
  text.clear();
  if (type == "inlineStr") {
    text = read_rich_text(find_child(cell, "is"));
  } else if (const auto formula = find_child(cell, "f");
             !formula.empty() && ((type == "e" && is_text_column) || (raw_value.empty() && type != "str"))) {
    // A formula without a result is assumed to be a post starting with "=" that the spreadsheet parsed as a formula.
    text = std::string("=") + formula.text().get();
  } else if (raw_value.empty()) {
    return true;
  } else if (type == "s") {
    size_t string_index = shared_strings_.size();
    std::from_chars(raw_value.data(), raw_value.data() + raw_value.size(), string_index);
    if (string_index >= shared_strings_.size()) return false;
    text = shared_strings_[string_index];
  } else if (type == "b") {
    text = value.as_bool() ? "True" : "False";
  } else if (type.empty() || type == "n") {
    text = format_number(value, cell.attribute("s").as_uint());
  } else {
    append_unescaped(text, raw_value);
  }
  return is_utf8(text);
}

std::string escape_cell(std::string_view text) {
  std::string escaped_text;
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto c = static_cast<unsigned char>(text[0]);
    if (c == '<' || c == '>' || c == '&' || c == '\r') {
      escaped_text += fmt::format("&#{};", c);
    } else if ((c < ' ' && c != '\n' && c != '\t') || text.starts_with("_x")) {
      // The underscore that starts a following escape could complete an `_xHHHH` prefix.
      const bool is_literal = c == '_' && !parse_escaped_unit(std::string(text.substr(0, 6)) + "_");
      escaped_text += is_literal ? "_" : fmt::format("_x{:04X}_", c);
    } else if (text.starts_with("\uFFFE") || text.starts_with("\uFFFF")) {
      escaped_text += text[2] == '\xBE' ? "_xFFFE_" : "_xFFFF_";
      text.remove_prefix(2);
    } else {
      escaped_text += text[0];
    }
  }
  return escaped_text;
}

}  // namespace xmutest
