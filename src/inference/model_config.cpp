#include "xmutest/inference/model_config.h"

#include "xmutest/util/error.h"

namespace xmutest {

ModelConfig ModelConfig::load(const fs::path& directory) {
  const fs::path path = directory / kFileName;
  if (!fs::exists(path)) throw UserError("{} is not a model directory: it has no {}.", directory.string(), kFileName);
  return {read_json_object(path), path.string()};
}

void ModelConfig::throw_unsupported_value(const char* key) const {
  throw UserError("{}: {} is {}, which is not implemented.", source_name_, key, quote(json_.value(key, Json()).dump()));
}

std::vector<std::string> ModelConfig::get_label_names() const {
  for (const auto& architecture : get<std::vector<std::string>>("architectures", {})) {
    if (architecture.ends_with("ForSequenceClassification")) continue;
    throw UserError(
        "{}: the model is a {}, not a trained sequence classifier. To train one on it, pass it to `xmutest train "
        "--encoder`.",
        source_name_, quote(architecture));
  }
  require_value<std::string>("problem_type", "single_label_classification");
  const auto id_to_label = get<std::map<std::string, Json>>("id2label", {});
  const size_t num_labels =
      id_to_label.empty() ? get_in_range<size_t>("num_labels", 2, 1, 100'000) : id_to_label.size();
  if (num_labels < 2) throw UserError("{}: a head with one output (regression) is not implemented.", source_name_);
  std::vector<std::string> label_names;
  for (size_t i = 0; i < num_labels; ++i) {
    const auto label_entry = id_to_label.find(std::to_string(i));
    if (label_entry == id_to_label.end() && !id_to_label.empty()) throw_unsupported_value("id2label");
    label_names.push_back(id_to_label.empty() ? fmt::format("LABEL_{}", i) : format_scalar(label_entry->second));
  }
  return label_names;
}

void ModelConfig::check_softmax_head(const LabelSet& label_set, std::optional<HeadType> requested_head_type) const {
  const auto function_to_apply = get<std::string>("function_to_apply", "");
  if (requested_head_type == HeadType::sigmoid || function_to_apply == "sigmoid") {
    throw UserError(
        "{}: a sigmoid (multi-label) head is not implemented, and {} says that this is one. Use a "
        "single-label classifier, or train one on this model with `xmutest train --encoder`.",
        source_name_, function_to_apply == "sigmoid" ? "function_to_apply" : "--head");
  }
  if (requested_head_type || function_to_apply == "softmax" || !get<std::string>("problem_type", "").empty()) return;
  // A softmax head needs a benign class. Two or more harmful labels and no benign one imply independent outputs.
  const auto is_harmful = [](const std::string& name) { return get_column_polarity(name) == true; };
  const auto benign_label = label_set.get_benign_index();
  if (std::ranges::count_if(label_set.names(), is_harmful) < 2 ||
      (benign_label && !is_harmful(label_set.names()[*benign_label])))
    return;
  throw UserError(
      "{} has no problem_type, and none of the labels {} is benign, which suggests a sigmoid (multi-label) head. "
      "That is not implemented. If exactly one label applies to each post, pass --head softmax.",
      source_name_, quote_values(label_set.names()));
}

void ModelConfig::save(const fs::path& directory, const LabelSet& label_set, const Json& overrides) const {
  Json config = json_;
  for (const char* stale_key :
       {"id2label", "label2id", "num_labels", "_num_labels", "_name_or_path", "torch_dtype", "function_to_apply"}) {
    config.erase(stale_key);
  }
  config.update(overrides);
  config["problem_type"] = "single_label_classification";
  config["dtype"] = "float32";
  for (size_t i = 0; i < label_set.size(); ++i) {
    config["id2label"][std::to_string(i)] = label_set.names()[i];
    config["label2id"][label_set.names()[i]] = i;
  }
  write_json(directory / kFileName, config);
}

void save_custom_config(const fs::path& directory, const LabelSet& label_set) {
  ModelConfig(Json::object(), "").save(directory, label_set, {{"model_type", kCustomModelType}});
}

}  // namespace xmutest
