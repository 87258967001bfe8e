#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xmutest/util/files.h"

namespace xmutest {

/// `other` is for the integer buffers that a state dict can contain, which are never read.
enum class Dtype : uint8_t { f32, f16, bf16, f64, other };

/// A lazily read tensor in a file. Its extent has been validated against the file size.
struct StoredTensor {
  std::string file_name;
  Dtype dtype = Dtype::other;
  std::vector<int64_t> shape;
  /// In elements.
  std::vector<int64_t> strides;
  /// The number of storage elements from the tensor's first element to its last, inclusive.
  int64_t extent = 0;
  /// Reads bytes starting `offset` bytes after the first element. Thread-safe.
  std::function<void(uint64_t offset, std::span<std::byte>)> read;
};

using StateDict = std::map<std::string, StoredTensor>;

/// Returns the names of the weight files and shard indexes of a model directory, in order of preference.
std::span<const char* const> get_weight_file_names();
/// Returns the shard file names listed in `index_path`, an `.index.json` file.
std::vector<std::string> read_shard_names(const fs::path& index_path);

/// Opens the weights in a Hugging Face model `directory`: safetensors or either format of `pytorch_model.bin`, sharded
/// or not.
StateDict open_state_dict(const fs::path& directory);
/// If `user_metadata` is not null, it receives the string that was passed to `save_safetensors`.
StateDict open_safetensors(const fs::path& path, std::string* user_metadata = nullptr);
/// Parses the pickle as data, and never executes code that it references.
StateDict open_torch_file(const fs::path& path);

/// Reads the fp32 tensor `name`, saved with `TensorToSave::from_values`. Its element count must be a positive multiple
/// of `row_size`.
std::vector<float> read_floats(const fs::path& path, const std::string& name, size_t row_size);
/// Returns 16 hexadecimal digits that identify a model's weights: a hash of up to 256 leading bytes of each tensor.
std::string compute_weights_fingerprint(const fs::path& directory);
std::string compute_weights_fingerprint(const StateDict& state_dict);

struct TensorToSave {
  using Sink = std::function<void(std::string_view)>;

  std::string name;
  std::vector<int64_t> shape;
  /// Writes the values as fp32 in row-major order.
  std::function<void(const Sink&)> write;

  /// `values` must outlive the result.
  static TensorToSave from_values(std::string name, std::span<const float> values);
};
void save_safetensors(const fs::path& path, std::span<const TensorToSave> tensors,
                      const std::string& user_metadata = "");

}  // namespace xmutest
