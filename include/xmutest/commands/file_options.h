#pragma once

#include <string>

#include "xmutest/data/read_options.h"
#include "xmutest/report/result_writer.h"

namespace xmutest {

/// The output file and its format.
struct OutputOptions {
  std::string name;
  ResultFormat format = ResultFormat::automatic;

  void register_options(Options& options);
  [[nodiscard]] fs::path get_path() const { return name.empty() ? "-" : name; }
  [[nodiscard]] ResultFormat resolve_format() const { return xmutest::resolve_format(format, get_path()); }
  /// Throws a UserError if the output would replace `input_path`. `description` names the input in the error.
  void check_not_input_path(const std::string& input_path, std::string_view description) const;
  void check_not_model_file(const fs::path& model_directory) const;
};

/// Every `count`th post, from the one at `index`.
struct Shard {
  size_t index = 0;
  size_t count = 1;

  /// Parses "I/N".
  static Shard parse(const std::string& text);
};

/// The input and output of a subcommand that writes one record per post.
struct PostFiles {
  std::string input_path;
  OutputOptions output;
  ReadOptions read_options;
  /// Empty for all the posts.
  std::string shard;

  /// Registers the input, the output and the shard. The subcommand registers `read_options`, to control the help order.
  void register_options(Options& options);
};

}  // namespace xmutest
