#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xmutest/io/table.h"
#include "xmutest/util/options.h"

namespace xmutest {

enum class RationaleFormat : uint8_t { automatic, mask, offsets, spans, phrases };

void register_encoding_option(Options& options, std::string& encoding);

/// How the cells of the label column become labels.
struct LabelOptions {
  std::vector<std::string> ignored_labels;
  std::optional<double> threshold;
  /// For cells that list several labels.
  std::string separator;
  std::string label_priority;
  std::string positive_label;
};

/// Options for parsing a file of posts.
struct ReadOptions {
  enum class CombineMode : uint8_t { any, majority, mean };
  enum class BadRationalePolicy : uint8_t { error, ignore };

  InputFormat input_format = InputFormat::automatic;
  std::string encoding;
  std::string sheet;
  bool no_header = false;
  std::string text_column;
  std::string id_column;
  std::string label_column;
  std::vector<std::string> rationale_columns;
  RationaleFormat rationale_format = RationaleFormat::automatic;
  CombineMode combine_mode = CombineMode::any;
  BadRationalePolicy bad_rationale_policy = BadRationalePolicy::error;
  bool is_binary = false;
  LabelOptions label_options;

  void register_options(Options& options);
  /// Registers the options that apply only when labels and rationales are read.
  void register_annotation_options(Options& options);
};

/// Registers both the general and the annotation options of `ReadOptions`.
struct AllReadOptions {
  ReadOptions read_options;

  void register_options(Options& options) {
    read_options.register_options(options);
    read_options.register_annotation_options(options);
  }
};

}  // namespace xmutest
