#include "xmutest/hub/state_dict.h"

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/json.h"

namespace xmutest {

std::span<const char* const> get_weight_file_names() {
  static constexpr std::array kWeightFileNames{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                               "pytorch_model.bin.index.json"};
  return kWeightFileNames;
}

std::vector<std::string> read_shard_names(const fs::path& index_path) {
  std::set<std::string> shard_names;
  for (const Json& shard_name : read_json_object(index_path).value("weight_map", Json::object())) {
    if (!shard_name.is_string() || shard_name.get<std::string>().contains('/')) {
      throw UserError("{} names the shard {}, which is not a plain file name.", index_path.string(),
                      quote(shard_name.dump()));
    }
    shard_names.insert(shard_name.get<std::string>());
  }
  return {shard_names.begin(), shard_names.end()};
}

StateDict open_state_dict(const fs::path& directory) {
  for (const std::string_view file_name : get_weight_file_names()) {
    if (!fs::exists(directory / file_name)) continue;
    const auto open_file = [&](const fs::path& path) {
      return file_name.starts_with("model.safetensors") ? open_safetensors(path) : open_torch_file(path);
    };
    if (!file_name.ends_with(".json")) return open_file(directory / file_name);
    StateDict state_dict;
    for (const std::string& shard_name : read_shard_names(directory / file_name))
      state_dict.merge(open_file(directory / shard_name));
    return state_dict;
  }
  throw UserError("{} has no weights: expected model.safetensors or pytorch_model.bin.", directory.string());
}

std::string compute_weights_fingerprint(const fs::path& directory) {
  return compute_weights_fingerprint(open_state_dict(directory));
}

std::string compute_weights_fingerprint(const StateDict& state_dict) {
  Sha256 hash;
  for (const auto& [name, tensor] : state_dict) {
    if (tensor.dtype == Dtype::other) continue;
    std::vector<std::byte> first_bytes(static_cast<size_t>(std::min<int64_t>(tensor.extent, 256)));
    tensor.read(0, first_bytes);
    hash.update(as_string_view(std::span(first_bytes)));
  }
  return hash.finalize_hex().substr(0, 16);
}

std::vector<float> read_floats(const fs::path& path, const std::string& name, size_t row_size) {
  const StateDict state_dict = open_safetensors(path);
  const auto it = state_dict.find(name);
  if (it == state_dict.end() || it->second.dtype != Dtype::f32 || it->second.extent == 0 ||
      static_cast<size_t>(it->second.extent) % row_size != 0) {
    throw UserError(
        "{} is damaged, or belongs to another model: expected an fp32 tensor {} whose size is a positive multiple of "
        "{}. Copy it again.",
        path.string(), quote(name), row_size);
  }
  std::vector<float> values(static_cast<size_t>(it->second.extent));
  it->second.read(0, std::as_writable_bytes(std::span(values)));
  return values;
}

TensorToSave TensorToSave::from_values(std::string name, std::span<const float> values) {
  return {.name = std::move(name), .shape = {std::ssize(values)}, .write = [values](const Sink& sink) {
            sink(as_string_view(values));
          }};
}

}  // namespace xmutest
