#pragma once

#include <array>
#include <string>
#include <vector>

#include "xmutest/data/read_options.h"
#include "xmutest/io/table_writer.h"
#include "xmutest/report/data_report.h"

namespace xmutest {

struct CheckOptions {
  std::vector<std::string> input_paths;
  std::string encoder_name;
  std::vector<std::string> benign_labels;
  bool json = false;
  ReadOptions read_options;

  void register_options(Options& options);
};

std::vector<DataReport> check_data(const CheckOptions& options);

/// The output directory and format of the train, validation and test files.
struct SplitOutput {
  std::string output_directory;
  TableFormat format = TableFormat::csv;
  bool overwrite = false;

  void register_options(Options& options);
};

struct SplitOptions {
  std::string input_path;
  SplitOutput output;
  double validation_fraction = 0.1;
  double test_fraction = 0.1;
  int seed = 1;
  std::string split_column;
  std::string row_ranges;
  std::string split_file;
  bool keeps_exact_split = false;
  std::vector<std::string> benign_labels;
  ReadOptions read_options;

  void register_options(Options& options);
};

struct SplitResult {
  /// Each file that was written, with its number of posts.
  std::vector<std::pair<fs::path, size_t>> files;
};

SplitResult split_data(const SplitOptions& options);

struct GetOptions {
  std::string name;
  SplitOutput output;
  std::string manifest_path;

  void register_options(Options& options);
};

struct GetResult {
  SplitResult split;
  std::string license_terms;
  std::string citation;
};

GetResult get_data(const GetOptions& options);

}  // namespace xmutest
