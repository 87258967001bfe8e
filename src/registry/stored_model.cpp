#include "xmutest/registry/stored_model.h"

#include <sstream>

#include "xmutest/hub/state_dict.h"
#include "xmutest/inference/model_config.h"
#include "xmutest/models/plugin.h"
#include "xmutest/registry/classifier_types.h"
#include "xmutest/registry/model_files.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/log.h"

namespace xmutest {

Option& ModelOptions::register_options(Options& options, std::string help) {
  Option& model_option = options.add("model", name, "NAME|DIR", std::move(help)).mark_input();
  options.add("labels", label_names, "A,B", "Class names in the model's order, if its files have none");
  register_benign_option(options, benign_labels);
  options.add_choice("head", head_type, {"sigmoid", "softmax"},
                     "Output activation, for a model whose files do not specify it");
  return model_option;
}

void register_benign_option(Options& options, std::vector<std::string>& benign_labels) {
  options.add("benign", benign_labels, "LABEL", "A benign class, if it cannot be inferred; can be repeated");
}

StoredModel StoredModel::find(const ModelOptions& options, bool binary) {
  StoredModel model;
  model.directory = locate_model(options.name, [](const fs::path& model_directory) {
    static_cast<void>(ModelConfig::load(model_directory).get_label_names());
  });
  const ModelConfig config = ModelConfig::load(model.directory);
  model.label_set = LabelSet(config.get_label_names());
  model.manifest = Manifest::load(model.directory);
  const auto stored_benign_index = model.manifest ? model.label_set.find(model.manifest->benign_label) : std::nullopt;
  if (!options.label_names.empty()) {
    std::vector<std::string> parsed_label_names;
    std::istringstream label_stream(options.label_names);
    for (std::string name; std::getline(label_stream, name, ',');) parsed_label_names.emplace_back(trim(name));
    if (parsed_label_names.size() != model.label_set.size()) {
      throw UserError("--labels gives {} names, but the model has {} classes: {}. Name each, in that order.",
                      parsed_label_names.size(), model.label_set.size(), quote_values(model.label_set.names()));
    }
    model.label_set = LabelSet(std::move(parsed_label_names));
  }
  if (stored_benign_index) model.label_set.set_benign_labels(std::array{model.label_set.names()[*stored_benign_index]});
  model.label_set.resolve_benign_labels();
  if (!binary || !model.label_set.get_benign_index()) {
    const std::vector<std::string> previous_benign_names = model.label_set.get_benign_names();
    model.label_set.resolve_benign_labels(options.benign_labels);
    if (stored_benign_index && !model.label_set.is_benign(*stored_benign_index)) {
      log_warning(
          "{} was trained with {} as benign, and --benign overrules that. If only the data differs, add --binary.",
          options.name, quote_values(previous_benign_names));
    }
  }
  config.check_softmax_head(model.label_set, options.head_type);
  return model;
}

std::string compute_model_cache_key(const fs::path& directory) {
  const fs::path tagger_directory = directory / Manifest::kTaggerDirectory;
  return hash_directory(directory, get_model_file_names()) +
         (fs::is_directory(tagger_directory) ? hash_directory(tagger_directory, get_model_file_names()) : "");
}

std::string StoredModel::compute_fingerprint() const {
  Sha256 hash;
  for (const fs::path& model_directory : {directory, directory / Manifest::kTaggerDirectory}) {
    const auto has_file = [&](const char* name) { return fs::exists(model_directory / name); };
    if (std::ranges::any_of(get_weight_file_names(), has_file))
      hash.update(compute_weights_fingerprint(model_directory));
    for (const char* name : {Manifest::kHeadsFile, Manifest::kForestFile, Manifest::kAdapterWeightsFile}) {
      if (has_file(name)) hash.update(compute_weights_fingerprint(open_safetensors(model_directory / name)));
    }
  }
  return hash.finalize_hex().substr(0, 16);
}

fs::path StoredModel::locate_base_model() const {
  if (!manifest || manifest->base_model_name.empty()) return {};
  const std::string remedy =
      fmt::format("Put the directory of that model under \"base\" in {}.", (directory / Manifest::kFileName).string());
  fs::path base_directory = directory / manifest->base_model_name;
  try {
    if (!fs::is_directory(base_directory)) base_directory = locate_model(manifest->base_model_name);
  } catch (const UserError& error) {
    throw UserError("{} needs the pretrained model that it was trained on, but {} {}", directory.string(), error.what(),
                    remedy);
  }
  if (compute_weights_fingerprint(base_directory) == manifest->base_fingerprint) return base_directory;
  throw UserError("{} has changed since {} was trained on it. {}", manifest->base_model_name, directory.string(),
                  remedy);
}

std::unique_ptr<Classifier> StoredModel::load(const DeviceOptions& device_options) const {
  return get_classifier_type(*this).load(*this, device_options);
}

std::string describe_runtime() {
  return get_neural_plugin().describe_backend();
}

}  // namespace xmutest
