#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "xmutest/experiments/eval.h"

namespace xmutest {

/// A parsed suite file, with its base merged, its variables substituted and its references validated.
struct Suite {
  struct Model {
    /// The stage 1 model to continue from, and an already trained model. Both can be empty.
    std::string parent_model, pretrained_model;
    /// Names for the trained one's classes.
    std::string label_names;
    /// Options of `train`.
    Json settings;
    bool in_sweep = false;
  };
  struct Row {
    std::string name;
    /// Any of these can be empty.
    std::string model, llm, file;
    /// Options of `explain`. Without a method, the model only predicts.
    Json settings = Json::object();
    bool harmful_only = false;
    double sweep_value = 0;
  };
  struct Table {
    /// "rows", "sweep" or "ablation".
    std::string key;
    ScoreTable::Kind kind;
    std::string axis;
    std::string split = "test";
    std::vector<Row> rows;
  };
  struct PublishedResults {
    std::string source;
    std::string protocol;
    /// The number of test posts in the publication, if known.
    std::optional<size_t> post_count;
    std::string posts_hash;
    /// Why the published metrics are not comparable. Empty if there is no such reason.
    std::string note;
    std::vector<ScoreRow> rows;
  };

  /// The value of `data_path` that selects the bundled sample.
  static constexpr const char* kSampleDataName = "sample";

  /// `variables` holds NAME=VALUE assignments from `--set`.
  static Suite load(const std::string& file_or_preset, const std::vector<std::string>& variables);

  std::string name;
  std::string title;
  std::string data_path;
  std::vector<std::string> protocols;
  std::vector<int> seeds;
  Resampling resampling;
  /// Applied to every step whose subcommand has the option.
  Json settings;
  std::map<std::string, Model> models;
  /// Options of `consult`.
  std::map<std::string, Json> llms;
  std::vector<Table> tables;
  /// The row that the others are tested against.
  std::string reference_row;
  std::vector<PublishedResults> published_results;
};

}  // namespace xmutest
