#pragma once

#include <string>
#include <vector>

#include "xmutest/data/explanation.h"
#include "xmutest/registry/stored_model.h"
#include "xmutest/report/scores.h"

namespace xmutest {

struct DemoOptions {
  std::string output_directory = "runs/demo";
  int seed = 1;
  DeviceOptions device_options;

  void register_options(Options& options);
};

struct DemoResult {
  /// The directory of the guided model.
  fs::path model_directory;
  fs::path posts_path;
  fs::path report_path;
  LabelSet label_set;
  /// A few of the test posts, in each language.
  std::vector<Explanation> examples;
  Scores stage1_scores;
  Scores stage2_scores;
  Scores guided_scores;
};

/// Writes the bundled sample as `train.csv`, `val.csv` and `test.csv`.
void write_sample_dataset(const fs::path& directory);

/// Trains the tiny encoder on the bundled sample, by the paper's method and the guided one, and scores both.
DemoResult build_demo(const DemoOptions& options);

}  // namespace xmutest
