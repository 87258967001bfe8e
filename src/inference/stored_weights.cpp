#include "stored_weights.h"

#include "runtime/packed_batch.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

std::span<std::byte> get_bytes(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

at::ScalarType get_scalar_type(const StoredTensor& stored_tensor) {
  constexpr std::array kScalarTypes{at::kFloat, at::kHalf, at::kBFloat16, at::kDouble};
  return kScalarTypes.at(static_cast<size_t>(stored_tensor.dtype));
}

class FileWeights final : public WeightSource {
 public:
  FileWeights(fs::path directory, StateDict state_dict, WeightNameMap name_map,
              std::shared_ptr<const WeightSource> initializer)
      : directory_(std::move(directory)),
        state_dict_(std::move(state_dict)),
        name_map_(std::move(name_map)),
        initializer_(std::move(initializer)) {}

  [[nodiscard]] Tensor read(const std::string& name, at::IntArrayRef shape) const override {
    const bool is_output_layer = name.starts_with("head.output") || name.starts_with(kDecoderHeadName);
    if (initializer_ &&
        (is_output_layer || name.starts_with("tagger.") || (name.starts_with("head.") && find_tensor(name) == nullptr)))
      return initializer_->read(name, shape);
    return read_tensor(require_tensor(name, shape));
  }

  [[nodiscard]] Tensor read_rows(const std::string& name, at::IntArrayRef shape,
                                 std::span<const int64_t> row_indices) const override {
    const StoredTensor& stored_tensor = require_tensor(name, shape);
    if (stored_tensor.strides[1] != 1)
      return read(name, shape).index_select(0, make_index_tensor(row_indices, at::kCPU));
    const Tensor row_tensor = at::empty({std::ssize(row_indices), shape[1]}, get_scalar_type(stored_tensor));
    const auto row_bytes = static_cast<size_t>(shape[1] * row_tensor.element_size());
    for (size_t begin = 0, end = 1; begin < row_indices.size(); begin = end++) {
      while (end < row_indices.size() &&
             (row_indices[end] - row_indices[end - 1]) * stored_tensor.strides[0] == shape[1])
        ++end;
      stored_tensor.read(
          static_cast<uint64_t>(row_indices[begin] * stored_tensor.strides[0] * row_tensor.element_size()),
          get_bytes(row_tensor).subspan(begin * row_bytes, (end - begin) * row_bytes));
    }
    return row_tensor.to(at::kFloat);
  }

 private:
  /// Also tries the name without the prefix, as base models store it, and the legacy LayerNorm names gamma and beta.
  [[nodiscard]] const StoredTensor* find_tensor(const std::string& name) const {
    const std::string standard_name = name_map_.get_stored_name(name);
    const std::string legacy_name =
        standard_name.substr(0, standard_name.rfind('.')) + (standard_name.ends_with(".weight") ? ".gamma" : ".beta");
    const std::string& prefix = name_map_.prefix;
    for (const std::string& full_name : {standard_name, legacy_name}) {
      for (const std::string& key :
           {full_name, full_name.starts_with(prefix) ? full_name.substr(prefix.size()) : full_name}) {
        if (const auto it = state_dict_.find(key); it != state_dict_.end()) return &it->second;
      }
    }
    return nullptr;
  }

  [[nodiscard]] const StoredTensor& require_tensor(const std::string& name, at::IntArrayRef shape) const {
    const StoredTensor* stored_tensor = find_tensor(name);
    if (stored_tensor == nullptr) {
      throw UserError("{} has no weight {}. {}", directory_.string(), name_map_.get_stored_name(name),
                      name.starts_with("head.") || name.starts_with(kDecoderHeadName)
                          ? "It has no trained classifier head; to train one, pass it to `xmutest train --encoder`."
                      : name.starts_with("filler.")
                          ? "It has no language-model head. --filler requires a pretrained encoder."
                          : "The weights do not match its config.json.");
    }
    if (stored_tensor->dtype == Dtype::other || shape != at::IntArrayRef(stored_tensor->shape)) {
      throw UserError("{}: tensor {} has shape {}{}, but config.json requires a floating-point tensor of shape {}.",
                      stored_tensor->file_name, name_map_.get_stored_name(name),
                      c10::str(at::IntArrayRef(stored_tensor->shape)),
                      stored_tensor->dtype == Dtype::other ? " and is quantized" : "", c10::str(shape));
    }
    return *stored_tensor;
  }

  fs::path directory_;
  StateDict state_dict_;
  WeightNameMap name_map_;
  std::shared_ptr<const WeightSource> initializer_;
};

}  // namespace

Tensor read_tensor(const StoredTensor& stored_tensor) {
  const Tensor flat_tensor = at::empty({stored_tensor.extent}, get_scalar_type(stored_tensor));
  stored_tensor.read(0, get_bytes(flat_tensor));
  return flat_tensor.as_strided(stored_tensor.shape, stored_tensor.strides).to(at::kFloat).contiguous();
}

void write_floats(const TensorToSave::Sink& sink, const Tensor& tensor) {
  sink(as_string_view(get_bytes(tensor.to(at::kCPU, at::kFloat).contiguous())));
}

TensorToSave prepare_for_saving(std::string name, const Tensor& tensor) {
  return {.name = std::move(name), .shape = tensor.sizes().vec(), .write = [tensor](const auto& sink) {
            write_floats(sink, tensor);
          }};
}

std::vector<std::pair<std::string, Tensor>> get_named_weights(std::span<const Parameter> parameters) {
  std::vector<std::pair<std::string, Tensor>> weights;
  for (const Parameter& parameter : parameters) {
    for (size_t i = 0; const Tensor& weight : parameter.master.chunk(std::ssize(parameter.names)))
      weights.emplace_back(parameter.names[i++], weight);
  }
  return weights;
}

std::vector<TensorToSave> prepare_for_saving(std::span<const Parameter> parameters) {
  std::vector<TensorToSave> tensors;
  for (const auto& [name, weight] : get_named_weights(parameters)) tensors.push_back(prepare_for_saving(name, weight));
  return tensors;
}

std::shared_ptr<const WeightSource> make_file_weights(const fs::path& directory, StateDict state_dict,
                                                      WeightNameMap name_map,
                                                      std::shared_ptr<const WeightSource> initializer) {
  return std::make_shared<FileWeights>(directory, std::move(state_dict), std::move(name_map), std::move(initializer));
}

}  // namespace xmutest
