#include "xmutest/hub/state_dict.h"

#include "support/property.h"
#include "support/support.h"

namespace xmutest {
namespace {

class StateDictTest : public TempDirectoryTest {
 protected:
  struct FileFormat {
    const char* fixture_name;
    StateDict (*open)(const fs::path&);
  };
  static constexpr std::array<FileFormat, 3> kFileFormats{
      {{"models/bert/model.safetensors", [](const fs::path& file) { return open_safetensors(file); }},
       {"references/bert/zip.bin", open_torch_file},
       {"references/bert/legacy.bin", open_torch_file}}};

  /// Reads every fp32 tensor of a file with the content `bytes`. Returns the error message, or "no error".
  std::string read_all_tensors(const FileFormat& file_format, const std::string& bytes) {
    return catch_user_error([&] {
      for (const auto& [name, tensor] : file_format.open(create_file("weights", bytes))) {
        if (tensor.dtype != Dtype::f32) continue;
        ASSERT_LE(static_cast<size_t>(tensor.extent) * sizeof(float), bytes.size());
        std::vector<float> values(static_cast<size_t>(tensor.extent));
        tensor.read(0, std::as_writable_bytes(std::span(values)));
      }
    });
  }
};

TEST_F(StateDictTest, RejectsTruncatedFileWithItsPath) {
  for (const FileFormat& file_format : kFileFormats) {
    const std::string bytes = read_file(get_fixture_path(file_format.fixture_name));
    EXPECT_EQ(read_all_tensors(file_format, bytes), "no error");
    for (const size_t length : {size_t{0}, size_t{5}, size_t{300}, bytes.size() / 2, bytes.size() - 30}) {
      EXPECT_THAT(read_all_tensors(file_format, bytes.substr(0, length)), HasSubstr(get_path("weights").string()))
          << file_format.fixture_name << length;
    }
  }
}

TEST_F(StateDictTest, RejectsCorruptIndexOrReadsInBounds) {
  for (const FileFormat& file_format : kFileFormats) {
    const std::string original_bytes = read_file(get_fixture_path(file_format.fixture_name));
    int rejected_count = 0;
    for_each_seed(150, [&](Random& random) {
      std::string bytes = original_bytes;
      bytes[random.next() % 4000] = static_cast<char>(random.next());
      rejected_count += read_all_tensors(file_format, bytes) == "no error" ? 0 : 1;
    });
    EXPECT_GT(rejected_count, 20) << file_format.fixture_name;
  }
}

TEST_F(StateDictTest, RejectsNonIntegerSize) {
  for (const char* size_fields :
       {R"("shape": [1], "data_offsets": [0, 16e40])", R"("shape": [1.5], "data_offsets": [0, 4])"}) {
    const std::string header = fmt::format(R"({{"w": {{"dtype": "F32", {}}}}})", size_fields);
    const std::string length = static_cast<char>(header.size()) + std::string(7, '\0');
    EXPECT_THAT(read_all_tensors(kFileFormats[0], length + header + "1234"), HasSubstr("not a whole number"));
  }
}

TEST_F(StateDictTest, RejectsEmptyTensorWithoutStorage) {
  using namespace std::string_literals;
  const std::string tensor = "ctorch._utils\n_rebuild_tensor_v2\n((Nctorch\nFloatStorage\nU\1ktQK\0(K\0t(K\1ttR"s;
  EXPECT_THAT(read_all_tensors(kFileFormats[2], "N.N.N.}U\1w" + tensor + "s.]."), HasSubstr("storage 'k' is missing"));
}

TEST_F(StateDictTest, RejectsPickleWithUnknownGlobal) {
  EXPECT_THAT(read_all_tensors(kFileFormats[2],
                               "\x80\x02"
                               "cbuiltins\nprint\n)R."),
              HasSubstr("builtins.print"));
}

TEST_F(StateDictTest, LoadsShardsOnlyFromModelDirectory) {
  for (const char* name : {"a", "b"}) {
    const auto write_zeros = [](const TensorToSave::Sink& sink) { sink(std::string(8, '\0')); };
    save_safetensors(get_path(name), std::vector<TensorToSave>{{.name = name, .shape = {2}, .write = write_zeros}});
  }
  create_file("model.safetensors.index.json", R"({"weight_map": {"a": "a", "b": "b"}})");
  EXPECT_EQ(open_state_dict(get_path("")).size(), 2U);
  create_file("model.safetensors.index.json", R"({"weight_map": {"a": "../a"}})");
  EXPECT_THAT(catch_user_error([&] { open_state_dict(get_path("")); }), HasSubstr("plain file name"));
}

}  // namespace
}  // namespace xmutest
