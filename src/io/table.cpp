#include "xmutest/io/table.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "formats.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

constexpr std::string_view kWhitespace = " \t\r\n";

/// Returns the first two non-whitespace bytes of `text`.
std::string get_leading_characters(std::string_view text) {
  std::string characters;
  for (size_t offset = 0;
       characters.size() < 2 && (offset = text.find_first_not_of(kWhitespace, offset)) != std::string::npos; ++offset) {
    characters += text[offset];
  }
  return characters;
}

/// Whether the first line of `text` is a complete JSON object that is followed by another.
bool is_json_lines(std::string_view text) {
  const size_t line_end = text.find_first_of("\r\n", text.find('{'));
  return line_end != std::string::npos && text[text.find_last_not_of(kWhitespace, line_end)] == '}' &&
         get_leading_characters(text.substr(line_end)).starts_with('{');
}

void check_unsupported_signatures(std::string_view first_bytes, const std::string& file_name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kSignatures{
      {{"\xD0\xCF\x11\xE0", "an .xls or password-protected workbook. Save it as .xlsx with no password"},
       {"\x1F\x8B", "compressed. Decompress it, or pipe it in: zcat FILE | xmutest SUBCOMMAND -"},
       {"version https://git-lfs", "a Git LFS pointer, not the data. Run `git lfs pull`"}}};
  for (const auto& [signature, description] : kSignatures) {
    if (first_bytes.starts_with(signature)) throw UserError("{} is {}.", file_name, description);
  }
}

std::unique_ptr<Table> open_json(std::unique_ptr<TextSource> source, const TableRequest& request,
                                 std::string_view extension) {
  const bool is_json_array = get_leading_characters(source->first_block()).starts_with('[');
  if (!is_json_array && (extension == ".jsonl" || is_json_lines(source->first_block()))) {
    return open_json_lines(std::move(source));
  }
  try {
    return open_json_document(*source, request);
  } catch (const UserError& error) {
    if (!request.allow_plain_text) throw;
    throw UserError("{} If each line is a post, pass --input-format lines.", error.what());
  }
}

}  // namespace

std::string Origin::format_location(size_t line) const {
  return fmt::format("{}, {} {}", name, position_unit, line);
}

std::string TextSource::read_all() {
  std::string text;
  for (std::string_view block = first_block_; !block.empty(); block = stream_.read_block()) {
    if (std::max<uint64_t>(file_size_, text.size() + block.size()) > kMaxDocumentBytes)
      throw_document_too_large(name());
    text += block;
  }
  return text;
}

std::string read_document(InputFile& file) {
  if (file.size() > kMaxDocumentBytes) throw_document_too_large(file.name());
  std::string bytes = file.read_remaining(kMaxDocumentBytes + 1);
  if (bytes.size() > kMaxDocumentBytes) throw_document_too_large(file.name());
  return bytes;
}

void throw_document_too_large(const std::string& file_name) {
  throw UserError(
      "{} is larger than {} MB, the limit for formats that cannot be streamed. Save it as CSV or JSON Lines.",
      file_name, kMaxDocumentBytes / 1'000'000);
}

void throw_row_too_large(const std::string& location) {
  throw UserError("{}: the row is over the limit of {} MB or {} columns. Check for an unclosed quote.", location,
                  kMaxRowBytes / 1'000'000, kMaxColumnCount);
}

std::unique_ptr<Table> open_table(const TableRequest& request) {
  InputFile file(request.path);
  const std::string_view first_bytes = file.peek(32);
  if (first_bytes.starts_with("PK\x03\x04")) return open_workbook(std::move(file), request);
  if (first_bytes.starts_with("PAR1") && request.format != InputFormat::lines) return open_parquet(std::move(file));
  check_unsupported_signatures(first_bytes, file.name());

  const std::string extension = normalize_casefold(request.path.extension().string());
  auto source = std::make_unique<TextSource>(std::move(file), request.encoding);
  const std::string leading_characters = get_leading_characters(source->first_block());
  if (leading_characters.empty()) throw UserError("{} is empty.", source->name());
  if (leading_characters.contains('\0')) {
    throw UserError("{} starts with a zero byte, as UTF-16 does. Specify its encoding, as in --encoding utf-16le.",
                    source->name());
  }
  if (request.format == InputFormat::lines) return open_plain_text(std::move(source));
  if (request.format == InputFormat::jsonl) return open_json_lines(std::move(source));
  const bool is_automatic = request.format == InputFormat::automatic;
  TableRequest effective_request = request;
  effective_request.allow_plain_text =
      request.allow_plain_text && is_automatic && (extension.empty() || extension == ".txt");
  const bool starts_as_json =
      leading_characters == "[{" || leading_characters == "{\"" || (leading_characters == "[\"" && extension.empty());
  if (is_automatic && (starts_as_json || extension.starts_with(".json") || extension == ".ndjson")) {
    return open_json(std::move(source), effective_request, extension);
  }
  return open_delimited(std::move(source), effective_request);
}

std::string normalize_column_name(std::string_view name) {
  std::string normalized_name = normalize_casefold(name);
  std::erase_if(normalized_name, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '.'; });
  return normalized_name;
}

std::string strip_zero_decimals(std::string_view cell) {
  const size_t decimal_point_offset = cell.find_first_not_of("0123456789", cell.starts_with('-') ? 1 : 0);
  const bool is_integer = decimal_point_offset != 0 && decimal_point_offset != std::string_view::npos &&
                          (cell[decimal_point_offset] == '.' || cell[decimal_point_offset] == ',') &&
                          cell.find_first_not_of('0', decimal_point_offset + 1) == std::string_view::npos;
  return std::string(is_integer ? cell.substr(0, decimal_point_offset) : cell);
}

std::optional<size_t> find_column(const Table& table, std::string_view name) {
  const std::string normalized_name = normalize_column_name(name);
  std::optional<size_t> match_index;
  for (size_t i = 0; i < table.columns().size(); ++i) {
    if (normalize_column_name(table.columns()[i]) != normalized_name) continue;
    if (match_index) throw UserError("{} has two columns named {}. Rename one.", table.name(), quote(name));
    match_index = i;
  }
  return match_index;
}

std::optional<size_t> parse_column_number(std::string_view text) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::string_view get_cell(const Row& row, std::optional<size_t> column) {
  return column && *column < row.cells.size() ? std::string_view(row.cells[*column]) : std::string_view();
}

}  // namespace xmutest
