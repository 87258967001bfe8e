#include <zip.h>

#include <memory>
#include <mutex>

#include "extent.h"
#include "pickle.h"
#include "xmutest/hub/state_dict.h"
#include "xmutest/util/error.h"

namespace xmutest {
namespace {

using Type = PickleValue::Type;

/// The maximum number of pickle bytes read, from the start of a legacy file or from `data.pkl`.
constexpr uint64_t kMaxPickleSize = 16'000'000;

struct Storage {
  uint64_t byte_count = 0;
  std::function<void(uint64_t, std::span<std::byte>)> read;
};

/// A tensor's metadata from the pickle, before its storage is resolved.
struct TensorEntry {
  std::string name;
  StoredTensor tensor;
  std::string storage_key;
  int64_t storage_offset = 0;
  int64_t element_size = 0;
};

std::vector<int64_t> read_integers(const PickleValue& tuple) {
  constexpr size_t kMaxRank = 16;
  if (tuple.items.size() > kMaxRank) throw CorruptFileError("a tensor has too many dimensions");
  std::vector<int64_t> integers(tuple.items.size());
  for (size_t i = 0; i < integers.size(); ++i) integers[i] = tuple.get_item(i, Type::number).number;
  return integers;
}

/// Reads `_rebuild_tensor_v2(("storage", type, key, ...), offset, shape, strides, ...)`.
TensorEntry read_entry(const std::string& name, const PickleValue& value) {
  static const std::map<std::string, std::pair<Dtype, int64_t>> kDtypesByStorageType{
      {"torch.FloatStorage", {Dtype::f32, 4}},     {"torch.HalfStorage", {Dtype::f16, 2}},
      {"torch.BFloat16Storage", {Dtype::bf16, 2}}, {"torch.DoubleStorage", {Dtype::f64, 8}},
      {"torch.LongStorage", {Dtype::other, 8}},    {"torch.IntStorage", {Dtype::other, 4}},
      {"torch.ShortStorage", {Dtype::other, 2}},   {"torch.CharStorage", {Dtype::other, 1}},
      {"torch.ByteStorage", {Dtype::other, 1}},    {"torch.BoolStorage", {Dtype::other, 1}}};
  const bool is_parameter = value.get_item(0, Type::global).text.ends_with("_rebuild_parameter");
  const PickleValue& call = is_parameter ? value.get_item(1, Type::sequence).get_item(0, Type::call) : value;
  const PickleValue& arguments = call.get_item(1, Type::sequence);
  const PickleValue& storage = arguments.get_item(0, Type::persistent).get_item(0, Type::sequence);
  const auto dtype_it = kDtypesByStorageType.find(storage.get_item(1, Type::global).text);
  if (dtype_it == kDtypesByStorageType.end()) throw CorruptFileError("a tensor has an unsupported storage type");
  TensorEntry entry{.name = name,
                    .tensor = {},
                    .storage_key = storage.get_item(2, Type::text).text,
                    .storage_offset = arguments.get_item(1, Type::number).number,
                    .element_size = dtype_it->second.second};
  entry.tensor.dtype = dtype_it->second.first;
  entry.tensor.shape = read_integers(arguments.get_item(2, Type::sequence));
  entry.tensor.strides = read_integers(arguments.get_item(3, Type::sequence));
  entry.tensor.extent = compute_extent(entry.tensor.shape, entry.tensor.strides);
  return entry;
}

std::vector<TensorEntry> read_entries(const PickleValue& pickled_state_dict) {
  constexpr size_t kMaxNameLength = 1000;
  if (pickled_state_dict.type != Type::dictionary) throw CorruptFileError("it is not a plain state dict");
  std::vector<TensorEntry> entries;
  for (size_t i = 0; i < pickled_state_dict.items.size(); i += 2) {
    const std::string& name = pickled_state_dict.get_item(i, Type::text).text;
    entries.push_back(read_entry(name, pickled_state_dict.get_item(i + 1, Type::call)));
    if (name.size() + entries.back().storage_key.size() > kMaxNameLength)
      throw CorruptFileError("a tensor's name is too long");
  }
  return entries;
}

StateDict bind_storages(std::vector<TensorEntry> entries, const std::string& file_name,
                        const std::function<Storage(const std::string&)>& find_storage) {
  StateDict state_dict;
  for (TensorEntry& entry : entries) {
    const Storage storage = find_storage(entry.storage_key);
    const int64_t start_offset = compute_checked_size(entry.storage_offset, entry.element_size);
    if (std::cmp_greater(compute_checked_size(entry.tensor.extent, entry.element_size, start_offset),
                         storage.byte_count)) {
      throw CorruptFileError(fmt::format("the tensor {} lies outside its storage", quote(entry.name)));
    }
    entry.tensor.file_name = file_name;
    entry.tensor.read = [read = storage.read, start_offset](uint64_t offset, std::span<std::byte> bytes) {
      read(static_cast<uint64_t>(start_offset) + offset, bytes);
    };
    state_dict[entry.name] = std::move(entry.tensor);
  }
  return state_dict;
}

std::string read_prefix(const Storage& storage, uint64_t max_size) {
  std::string bytes(std::min(storage.byte_count, max_size), '\0');
  storage.read(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

/// The format since PyTorch 1.6: a ZIP archive of `NAME/data.pkl` and `NAME/data/KEY`.
StateDict open_zip_checkpoint(const fs::path& path) {
  struct Archive {
    std::unique_ptr<zip_t, void (*)(zip_t*)> zip{nullptr, zip_discard};
    std::mutex mutex;
  };
  const auto archive = std::make_shared<Archive>();
  archive->zip.reset(zip_open(path.c_str(), ZIP_RDONLY, nullptr));
  const char* first_entry_name = archive->zip ? zip_get_name(archive->zip.get(), 0, 0) : nullptr;
  if (first_entry_name == nullptr) throw CorruptFileError("it is not a complete zip archive");
  const std::string root_directory(first_entry_name, std::string_view(first_entry_name).find('/') + 1);

  const auto open_member = [&](const std::string& name) {
    zip_stat_t entry_stat;
    if (zip_stat(archive->zip.get(), (root_directory + name).c_str(), 0, &entry_stat) != 0 ||
        entry_stat.size > fs::file_size(path) || entry_stat.comp_method != ZIP_CM_STORE) {
      throw CorruptFileError(fmt::format("its part {} is missing or compressed", quote(name)));
    }
    const auto read_member = [archive, path, index = entry_stat.index](uint64_t offset, std::span<std::byte> bytes) {
      const std::scoped_lock lock(archive->mutex);
      const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive->zip.get(), index, 0),
                                                                   zip_fclose);
      if (!file || zip_fseek(file.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0 ||
          zip_fread(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
        throw UserError("{} is damaged or truncated. Download or copy it again.", path.string());
      }
    };
    return Storage{.byte_count = entry_stat.size, .read = read_member};
  };
  const std::string index = read_prefix(open_member("data.pkl"), kMaxPickleSize);
  Unpickler unpickler(index);
  return bind_storages(read_entries(unpickler.load()), path.string(),
                       [&](const std::string& key) { return open_member("data/" + key); });
}

/// The format before PyTorch 1.6: five pickles, of which the fourth is the state dict and the fifth lists the storage
/// keys; then each storage, as an 8-byte element count followed by the data.
StateDict open_legacy_checkpoint(const std::shared_ptr<InputFile>& file) {
  const auto open_region = [&](uint64_t start_offset, uint64_t region_size) {
    if (region_size > file->size() - start_offset)
      throw CorruptFileError("a tensor's data extends past the end of the file");
    return Storage{.byte_count = region_size,
                   .read = [file, start_offset](uint64_t offset, std::span<std::byte> buffer) {
                     file->read_at(start_offset + offset, buffer);
                   }};
  };
  const std::string pickle_bytes = read_prefix(open_region(0, file->size()), kMaxPickleSize);
  Unpickler unpickler(pickle_bytes);
  for (int preamble_index = 0; preamble_index < 3; ++preamble_index) unpickler.load();
  std::vector<TensorEntry> entries = read_entries(unpickler.load());
  std::map<std::string, int64_t> element_sizes;
  for (const TensorEntry& entry : entries) element_sizes[entry.storage_key] = entry.element_size;

  const PickleValue& storage_keys = unpickler.load();
  std::map<std::string, Storage> storages;
  uint64_t position = unpickler.position();
  for (size_t i = 0; i < storage_keys.items.size(); ++i) {
    const std::string& key = storage_keys.get_item(i, Type::text).text;
    int64_t element_count = 0;
    file->read_at(position, std::as_writable_bytes(std::span(&element_count, 1)));
    storages[key] = open_region(position + sizeof element_count,
                                static_cast<uint64_t>(compute_checked_size(element_count, element_sizes[key])));
    position += sizeof element_count + storages[key].byte_count;
  }
  return bind_storages(std::move(entries), file->name(), [&](const std::string& key) {
    if (!storages.contains(key)) throw CorruptFileError(fmt::format("its storage {} is missing", quote(key)));
    return storages.at(key);
  });
}

}  // namespace

StateDict open_torch_file(const fs::path& path) {
  const auto file = std::make_shared<InputFile>(path);
  std::string magic(2, '\0');
  file->read_at(0, std::as_writable_bytes(std::span(magic)));
  try {
    return magic == "PK" ? open_zip_checkpoint(path) : open_legacy_checkpoint(file);
  } catch (const CorruptFileError& error) {
    throw UserError("{} cannot be read: {}. Download it again, or save the model with save_pretrained.", file->name(),
                    error.what());
  }
}

}  // namespace xmutest
