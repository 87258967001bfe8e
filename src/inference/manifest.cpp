#include "xmutest/inference/manifest.h"

#include <nlohmann/json.hpp>

#include "xmutest/util/error.h"
#include "xmutest/util/json.h"
#include "xmutest/util/version.h"

namespace xmutest {
namespace {

constexpr std::array<std::pair<const char*, double EpochMetrics::*>, 5> kEpochMetricFields{
    {{"loss", &EpochMetrics::loss},
     {"class_loss", &EpochMetrics::class_loss},
     {"attention_loss", &EpochMetrics::rationale_loss},
     {"validation_loss", &EpochMetrics::validation_loss},
     {"validation_macro_f1", &EpochMetrics::validation_macro_f1}}};
constexpr const char* kTokenF1Key = "validation_token_f1";

}  // namespace

static void to_json(Json& json, const EpochMetrics& epoch) {
  json["number"] = epoch.number;
  for (const auto& [key, field] : kEpochMetricFields) json[key] = epoch.*field;
  if (epoch.validation_token_f1) json[kTokenF1Key] = *epoch.validation_token_f1;
}

static void from_json(const Json& json, EpochMetrics& epoch) {
  epoch.number = json.at("number");
  for (const auto& [key, field] : kEpochMetricFields) epoch.*field = json.at(key);
  if (json.contains(kTokenF1Key)) epoch.validation_token_f1 = json[kTokenF1Key].get<double>();
}

static void to_json(Json& json, const RationaleDecoder& rationale_decoder) {
  json["length"] = rationale_decoder.length_weight;
  json["span_cost"] = rationale_decoder.span_cost;
  json["word_cost"] = rationale_decoder.word_cost;
  json["spelling"] = rationale_decoder.ngram_weight;
}

// Older formats lack some of the keys, which then take their default values.
static void from_json(const Json& json, RationaleDecoder& rationale_decoder) {
  rationale_decoder = RationaleDecoder();
  if (json.is_null()) return;
  rationale_decoder.length_weight = json.value("length", rationale_decoder.length_weight);
  rationale_decoder.span_cost = json.value("span_cost", rationale_decoder.span_cost);
  rationale_decoder.word_cost = json.value("word_cost", rationale_decoder.word_cost);
  rationale_decoder.ngram_weight = json.value("spelling", rationale_decoder.ngram_weight);
}

static void to_json(Json& json, const TrainerState& state) {
  json["steps"] = state.global_step;
  json["epochs"] = state.epochs;
  json["best_epoch"] = state.best_epoch;
  json["current"] = state.current_epoch;
}

static void from_json(const Json& json, TrainerState& state) {
  json.at("steps").get_to(state.global_step);
  json.at("epochs").get_to(state.epochs);
  json.at("best_epoch").get_to(state.best_epoch);
  json.at("current").get_to(state.current_epoch);
}

std::string TrainerState::serialize() const {
  return Json(*this).dump();
}

TrainerState TrainerState::deserialize(const std::string& text, const std::string& source_name) try {
  return parse_json_object(text, source_name).get<TrainerState>();
} catch (const Json::exception& error) {
  throw UserError("{} is damaged: {}. Restore it from an intact copy.", source_name, error.what());
}

std::optional<Manifest> Manifest::load(const fs::path& directory) {
  const fs::path path = directory / kFileName;
  if (!fs::exists(path)) return std::nullopt;
  const Json json = read_json_object(path);
  try {
    if (json.at("format").get<int>() > kFormatVersion) {
      throw UserError("{} is in format {}, and this version reads formats up to {}. Upgrade xmutest.", path.string(),
                      json.at("format").dump(), kFormatVersion);
    }
    Manifest manifest;
    manifest.classifier_type = json.value("kind", "");
    manifest.base_model_name = json.value("base", "");
    manifest.base_fingerprint = json.value("base_fingerprint", "");
    json.at("benign").get_to(manifest.benign_label);
    json.at("encoder").get_to(manifest.encoder_name);
    json.at("validation_file").get_to(manifest.validation_file);
    manifest.is_gated = json.value("gated", false);
    if (json.contains("selection")) manifest.rationale_decoder = json["selection"].get<RationaleDecoder>();
    for (const Json& stage : json.at("history")) {
      manifest.history.push_back({.stage = stage.at("stage"),
                                  .settings = stage.at("settings").dump(),
                                  .epochs = stage.at("epochs").get<std::vector<EpochMetrics>>(),
                                  .best_epoch = stage.at("best_epoch")});
    }
    json.at("trained_on").get_to(manifest.training_hashes);
    json.at("validated_on").get_to(manifest.validation_hashes);
    return manifest;
  } catch (const Json::exception& error) {
    throw UserError("{} is damaged: {}. Restore it from an intact copy.", path.string(), error.what());
  }
}

void Manifest::save(const fs::path& directory) const {
  Json stages = Json::array();
  for (const StageRecord& stage : history) {
    stages.push_back({{"stage", stage.stage},
                      {"settings", Json::parse(stage.settings)},
                      {"epochs", stage.epochs},
                      {"best_epoch", stage.best_epoch}});
  }
  Json json{{"format", kFormatVersion}, {"version", get_version()},           {"benign", benign_label},
            {"encoder", encoder_name},  {"validation_file", validation_file}, {"gated", is_gated}};
  if (!classifier_type.empty()) json["kind"] = classifier_type;
  if (!base_model_name.empty()) json.update({{"base", base_model_name}, {"base_fingerprint", base_fingerprint}});
  if (rationale_decoder) json["selection"] = *rationale_decoder;
  json.update({{"history", stages}, {"trained_on", training_hashes}, {"validated_on", validation_hashes}});
  write_json(directory / kFileName, json);
}

}  // namespace xmutest
