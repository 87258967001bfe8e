#include "xmutest/commands/file_options.h"

#include <algorithm>
#include <regex>

#include "xmutest/registry/stored_model.h"
#include "xmutest/util/error.h"
#include "xmutest/util/protected_files.h"

namespace xmutest {

void OutputOptions::register_options(Options& options) {
  options.add("output", name, "FILE", "Output file (.jsonl, .csv, .xlsx or .html); by default standard output")
      .set_short_name("o")
      .mark_output();
  options.add_choice("format", format, {"auto", "jsonl", "csv", "xlsx", "html", "terminal"},
                     "Output format; auto uses the extension, or detects a terminal");
}

void OutputOptions::check_not_input_path(const std::string& input_path, std::string_view description) const {
  if (is_same_file(get_path(), input_path == "-" ? "/dev/stdin" : input_path) && fs::is_regular_file(get_path())) {
    throw UserError("-o {} is {}, which would be lost. Choose another name.", name, description);
  }
  if (get_path() != "-") require_replaceable(get_path());
}

void OutputOptions::check_not_model_file(const fs::path& model_directory) const {
  if (model_directory.empty() || get_path() == "-") return;
  // Compare both the path and the inode: a new file can change what is loaded, and a link can point into the model.
  const fs::path resolved_path = fs::weakly_canonical(fs::absolute(get_path()));
  const auto is_output = [&](const fs::path& file) {
    return is_same_file(file, resolved_path) || fs::weakly_canonical(fs::absolute(file)) == resolved_path;
  };
  for (const fs::path& directory : {model_directory, model_directory / Manifest::kTaggerDirectory}) {
    if (std::ranges::none_of(get_model_file_names(), [&](const char* file) { return is_output(directory / file); }))
      continue;
    throw UserError("-o {} is part of the model. Choose another name.", name);
  }
}

void PostFiles::register_options(Options& options) {
  options
      .add("posts", input_path, "POSTS",
           "CSV, TSV, XLSX, JSON, JSON Lines, Parquet or a post a line; - for standard input")
      .mark_positional()
      .mark_input();
  output.register_options(options);
  options.add("shard", shard, "I/N", "Process only the posts whose index modulo N is I; see join");
}

Shard Shard::parse(const std::string& text) {
  std::smatch match;
  if (std::regex_match(text, match, std::regex(R"((\d{1,6})/(\d{1,6}))")) &&
      std::stoul(match[1]) < std::stoul(match[2]))
    return {.index = std::stoul(match[1]), .count = std::stoul(match[2])};
  throw UserError("--shard must be I/N, with I from 0 to one less than N, as in 0/4, but is {}.", quote(text));
}

}  // namespace xmutest
