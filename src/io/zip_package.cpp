#include "zip_package.h"

#include <zip.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "formats.h"
#include "xmutest/util/error.h"

namespace xmutest {

ZipPackage::ZipPackage(std::string bytes, std::string name)
    : bytes_(std::move(bytes)), name_(std::move(name)), archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_buffer_create(bytes_.data(), bytes_.size(), 0, nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_) return;
  zip_source_free(source);
  throw_invalid_workbook("it is truncated or damaged");
}

void ZipPackage::throw_invalid_workbook(std::string_view reason) const {
  throw UserError("{} cannot be read as a workbook: {}. Copy it again, or save the table as .xlsx or CSV.", name_,
                  reason);
}

std::unique_ptr<XmlPart> ZipPackage::read_part(const std::string& part_path) {
  constexpr size_t kMaxNodeCount = 100'000'000;  // Allows about 20 cells in each of a million rows.
  auto part = std::make_unique<XmlPart>();
  zip_stat_t entry_stat;
  if (part_path.empty()) return part;
  if (zip_stat(archive_.get(), part_path.c_str(), ZIP_FL_NOCASE, &entry_stat) != 0) {
    throw_invalid_workbook(
        fmt::format("the part {} is missing, so it is damaged or some other kind of zip file", quote(part_path)));
  }
  if (entry_stat.size > kMaxDocumentBytes - uncompressed_size_)
    throw_document_too_large(name_ + ", when decompressed,");
  uncompressed_size_ += entry_stat.size;
  // Reading one extra byte makes libzip verify the checksum, and detects an incorrect declared size.
  part->text.resize(entry_stat.size + 1);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive_.get(), entry_stat.index, 0),
                                                               zip_fclose);
  if (!file || std::cmp_not_equal(zip_fread(file.get(), part->text.data(), part->text.size()), entry_stat.size) ||
      zip_fread(file.get(), &part->text.back(), 1) != 0) {
    throw_invalid_workbook(fmt::format("its part {} is damaged", quote(part_path)));
  }
  node_count_ += static_cast<size_t>(std::ranges::count_if(part->text, [](char c) { return c == '<' || c == '='; }));
  if (node_count_ > kMaxNodeCount)
    throw_invalid_workbook("it has more than 100 million tags and attributes, which is the limit");
  constexpr unsigned kParseOptions = pugi::parse_default | pugi::parse_ws_pcdata_single;
  const pugi::xml_parse_result parse_result =
      part->document.load_buffer_inplace(part->text.data(), entry_stat.size, kParseOptions);
  if (parse_result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  if (!parse_result) throw_invalid_workbook(fmt::format("its part {} is not valid XML", quote(part_path)));
  return part;
}

std::string create_zip(const std::map<std::string, std::string>& parts) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                                                                      zip_source_free);
  zip_source_keep(buffer.get());  // `zip_close` releases one reference.
  zip_t* archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
  for (const auto& [part_path, content] : parts) {
    zip_source_t* source = zip_source_buffer(archive, content.data(), content.size(), 0);
    const auto index = static_cast<zip_uint64_t>(zip_file_add(archive, part_path.c_str(), source, 0));
    zip_set_file_compression(archive, index, ZIP_CM_DEFLATE, 1);
    zip_file_set_dostime(archive, index, 0, 0x21, 0);  // 1 January 1980, so that equal tables give equal files.
  }
  zip_stat_t source_stat;
  if (zip_close(archive) != 0 || zip_source_stat(buffer.get(), &source_stat) != 0)
    throw std::runtime_error("cannot create the workbook's zip archive");
  std::string bytes(source_stat.size, '\0');
  zip_source_open(buffer.get());
  zip_source_read(buffer.get(), bytes.data(), bytes.size());
  zip_source_close(buffer.get());
  return bytes;
}

std::string_view get_local_name(const char* name) {
  const std::string_view qualified_name = name;
  return qualified_name.substr(qualified_name.find(':') + 1);
}

pugi::xml_node find_child(pugi::xml_node parent, std::string_view name) {
  return parent.find_child([&](pugi::xml_node node) { return get_local_name(node.name()) == name; });
}

}  // namespace xmutest
