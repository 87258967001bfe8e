#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <nlohmann/json.hpp>

#include "extent.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/json.h"

// File format: the header's length (8 bytes), the JSON header, then the tensor data. Files written here also store a
// checksum per block of the data in the header's metadata, so that partial reads can be verified.
namespace xmutest {
namespace {

static_assert(std::endian::native == std::endian::little, "weight files are little-endian");

constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumsKey = "xmutest_checksums";
constexpr const char* kUserMetadataKey = "xmutest_note";
constexpr uint64_t kBlockSize = 65536;
constexpr size_t kChecksumLength = 8;

std::string compute_checksum(std::string_view block) {
  return fmt::format("{:08x}", static_cast<uint32_t>(compute_hash64(block)));
}

/// The tensor data that follows the header.
class DataSection {
 public:
  DataSection(InputFile file, uint64_t start_offset, std::string checksums)
      : file_(std::move(file)),
        start_offset_(start_offset),
        size_(file_.size() - start_offset),
        checksums_(std::move(checksums)),
        is_block_verified_(checksums_.size() / kChecksumLength) {
    if (!checksums_.empty() && is_block_verified_.size() != (size_ + kBlockSize - 1) / kBlockSize)
      throw CorruptFileError("its size has changed since it was saved");
  }

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] uint64_t size() const { return size_; }

  void read(uint64_t offset, std::span<std::byte> bytes) {
    file_.read_at(start_offset_ + offset, bytes);
    for (uint64_t block_index = offset / kBlockSize;
         block_index < is_block_verified_.size() && block_index * kBlockSize < offset + bytes.size(); ++block_index) {
      if (is_block_verified_[block_index]) continue;
      const uint64_t block_offset = block_index * kBlockSize;
      const uint64_t block_length = std::min(kBlockSize, size_ - block_offset);
      std::vector<std::byte> block_buffer(
          block_offset < offset || block_offset + block_length > offset + bytes.size() ? block_length : 0);
      file_.read_at(start_offset_ + block_offset, block_buffer);
      if (compute_checksum(as_string_view(block_buffer.empty() ? bytes.subspan(block_offset - offset, block_length)
                                                               : block_buffer)) !=
          checksums_.substr(block_index * kChecksumLength, kChecksumLength)) {
        throw UserError(
            "{} is damaged: the checksum of the block at byte {} has changed since it was saved. Copy it again.",
            name(), start_offset_ + block_offset);
      }
      is_block_verified_[block_index] = true;
    }
  }

 private:
  InputFile file_;
  uint64_t start_offset_;
  uint64_t size_;
  std::string checksums_;
  std::vector<std::atomic<bool>> is_block_verified_;
};

std::vector<int64_t> parse_sizes(const Json& json_array) {
  if (!std::ranges::all_of(json_array, &Json::is_number_unsigned))
    throw CorruptFileError("a dimension or offset is not a whole number");
  return json_array;
}

StoredTensor parse_tensor_entry(const Json& entry, const std::shared_ptr<DataSection>& data_section) {
  static const std::map<std::string, std::pair<Dtype, int64_t>> kDtypesByName{
      {"F32", {Dtype::f32, 4}}, {"F16", {Dtype::f16, 2}}, {"BF16", {Dtype::bf16, 2}}, {"F64", {Dtype::f64, 8}}};
  StoredTensor tensor;
  tensor.file_name = data_section->name();
  tensor.shape = parse_sizes(entry.at("shape"));
  tensor.strides.resize(tensor.shape.size());
  tensor.extent = 1;
  for (size_t i = tensor.shape.size(); i-- > 0;) {
    tensor.strides[i] = tensor.extent;
    tensor.extent = compute_checked_size(tensor.extent, tensor.shape[i]);
  }
  const std::vector<int64_t> offsets = parse_sizes(entry.at("data_offsets"));
  if (offsets.size() != 2) throw CorruptFileError("a tensor's data_offsets does not have 2 elements");
  const auto begin = static_cast<uint64_t>(offsets[0]);
  const auto end = static_cast<uint64_t>(offsets[1]);
  if (begin > end || end > data_section->size())
    throw CorruptFileError("a tensor's data extends past the end of the file");
  if (const auto dtype_it = kDtypesByName.find(entry.at("dtype").get<std::string>()); dtype_it != kDtypesByName.end()) {
    tensor.dtype = dtype_it->second.first;
    if (std::cmp_not_equal(compute_checked_size(tensor.extent, dtype_it->second.second), end - begin)) {
      throw CorruptFileError("a tensor's shape does not match its size");
    }
  }
  tensor.read = [data_section, start_offset = begin](uint64_t offset, std::span<std::byte> bytes) {
    data_section->read(start_offset + offset, bytes);
  };
  return tensor;
}

}  // namespace

StateDict open_safetensors(const fs::path& path, std::string* user_metadata) {
  constexpr uint64_t kMaxHeaderSize = 16'000'000;
  InputFile file(path);
  uint64_t header_length = 0;
  file.read_at(0, std::as_writable_bytes(std::span(&header_length, 1)));
  try {
    if (header_length > std::min(file.size() - sizeof header_length, kMaxHeaderSize))
      throw CorruptFileError("it has no valid header");
    std::string header_text(header_length, '\0');
    file.read_at(sizeof header_length, std::as_writable_bytes(std::span(header_text)));
    const Json header = parse_json_object(header_text, file.name());
    const Json metadata =
        header.contains(kMetadataKey) && header[kMetadataKey].is_object() ? header[kMetadataKey] : Json::object();
    if (user_metadata != nullptr) *user_metadata = metadata.value(kUserMetadataKey, "");
    const auto data_section = std::make_shared<DataSection>(std::move(file), sizeof header_length + header_length,
                                                            metadata.value(kChecksumsKey, ""));
    StateDict state_dict;
    for (const auto& [name, entry] : header.items()) {
      if (name != kMetadataKey) state_dict[name] = parse_tensor_entry(entry, data_section);
    }
    return state_dict;
  } catch (const CorruptFileError& error) {
    throw UserError("{} is damaged or truncated: {}. Download or copy it again.", path.string(), error.what());
  } catch (const Json::exception& error) {
    throw UserError("{} has a damaged header: {}. Download or copy it again.", path.string(), error.what());
  }
}

void save_safetensors(const fs::path& path, std::span<const TensorToSave> tensors, const std::string& user_metadata) {
  Json header{{kMetadataKey, {{"format", "pt"}}}};
  if (!user_metadata.empty()) header[kMetadataKey][kUserMetadataKey] = user_metadata;
  uint64_t data_size = 0;
  for (const TensorToSave& tensor : tensors) {
    uint64_t bytes = sizeof(float);
    for (const int64_t dimension_size : tensor.shape) bytes *= static_cast<uint64_t>(dimension_size);
    header[tensor.name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {data_size, data_size + bytes}}};
    data_size += bytes;
  }
  const auto serialize_header = [&](const std::string& checksums) {
    header[kMetadataKey][kChecksumsKey] = checksums;
    std::string header_text = header.dump();
    header_text.resize((header_text.size() + 7) / 8 * 8, ' ');
    const uint64_t header_length = header_text.size();
    return header_text.insert(0, as_string_view(std::span(&header_length, 1)));
  };

  OutputFile file(path);
  file.write(serialize_header(std::string((data_size + kBlockSize - 1) / kBlockSize * kChecksumLength, '0')));
  std::string checksums;
  std::string block;
  for (const TensorToSave& tensor : tensors) {
    tensor.write([&](std::string_view bytes) {
      file.write(bytes);
      while (!bytes.empty()) {
        const std::string_view chunk = bytes.substr(0, kBlockSize - block.size());
        bytes.remove_prefix(chunk.size());
        if (block.append(chunk).size() < kBlockSize) continue;
        checksums += compute_checksum(block);
        block.clear();
      }
    });
  }
  file.write_at(0, serialize_header(block.empty() ? checksums : checksums + compute_checksum(block)));
  file.commit();
}

}  // namespace xmutest
