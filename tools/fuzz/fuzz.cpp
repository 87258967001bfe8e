// libFuzzer's entry point for the project's parsers; XMUTEST_PARSER selects one. A parser may reject its input with a
// UserError. Any other failure is a bug.
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <sstream>

#include "io/zip_package.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/io/csv.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/environment.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

void check_invariant(bool condition) {
  if (!condition) __builtin_trap();
}

fs::path write_memory_file(std::string_view bytes) {
  static const int descriptor = memfd_create("input", 0);
  check_invariant(ftruncate(descriptor, 0) == 0 &&
                  pwrite(descriptor, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return fmt::format("/proc/self/fd/{}", descriptor);
}

void read_posts(std::string_view bytes, const ReadOptions& options) {
  if (bytes.starts_with("PAR1")) return;  // Arrow parses Parquet.
  const auto on_row_error = [](RowIssue /*flaw*/, const std::string& /*message*/) {};
  PostReader reader(write_memory_file(bytes), options,
                    {.read_annotations = true, .keep_cells = true, .on_issue = on_row_error});
  while (const auto post = reader.next()) {
    check_invariant(post->rationale.empty() || post->rationale.size() == count_words(post->text));
    check_invariant(is_utf8(post->text) && std::ranges::all_of(post->cells, is_utf8));
  }
}

/// Derives the options from the length of `input`, so that all its bytes are file content.
ReadOptions derive_options(std::string_view input) {
  return input.size() % 4 == 0 ? ReadOptions{.no_header = true, .text_column = "1"} : ReadOptions{};
}

void fuzz_csv(std::string_view input) {
  read_posts(input, derive_options(input));
}

/// Mutations of a zip would fail its checksums, so `input` lists the members: a line with each path, and then a line
/// with its XML.
void fuzz_xlsx(std::string_view input) {
  std::map<std::string, std::string> parts{{"empty", ""}};
  std::istringstream lines{std::string(input)};
  for (std::string path, xml; std::getline(lines, path) && std::getline(lines, xml);) {
    if (!path.empty() && !path.contains('\0')) parts[path] = xml;
  }
  read_posts(input.starts_with("PK") ? std::string(input) : create_zip(parts), derive_options(input));
}

/// The first line is the post, and each other line is a rationale cell for it.
void fuzz_rationale(std::string_view input) {
  std::istringstream lines{std::string(input)};
  std::string post;
  std::getline(lines, post);
  std::string table = "text,rationale\n";
  for (std::string cell; std::getline(lines, cell);) table += format_csv_line({{post, cell}});
  const auto format = static_cast<RationaleFormat>(input.size() % 8 < 5 ? input.size() % 8 : 0);
  read_posts(table,
             {.rationale_format = format, .combine_mode = static_cast<ReadOptions::CombineMode>(input.size() % 3)});
}

/// Reads each tensor up to its declared extent.
void read_tensors(const StateDict& state_dict, size_t file_size) {
  for (const auto& [name, tensor] : state_dict) {
    if (tensor.dtype == Dtype::other) continue;
    check_invariant(tensor.extent >= 0 && std::cmp_less_equal(tensor.extent, file_size) &&
                    tensor.shape.size() == tensor.strides.size());
    std::vector<std::byte> bytes(static_cast<size_t>(tensor.extent) * 2);
    tensor.read(0, bytes);
  }
}

void fuzz_pickle(std::string_view input) {
  read_tensors(open_torch_file(write_memory_file(input)), input.size());
}

void fuzz_safetensors(std::string_view input) {
  read_tensors(open_safetensors(write_memory_file(input)), input.size());
}

}  // namespace
}  // namespace xmutest

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace xmutest;
  static const std::map<std::string, void (*)(std::string_view)> kParsers{{"csv", fuzz_csv},
                                                                          {"xlsx", fuzz_xlsx},
                                                                          {"rationale", fuzz_rationale},
                                                                          {"pickle", fuzz_pickle},
                                                                          {"safetensors", fuzz_safetensors}};
  static const auto parse = kParsers.at(get_env("XMUTEST_PARSER"));
  try {
    parse({data, size});
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}
