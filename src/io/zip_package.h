#pragma once

#include <map>
#include <memory>
#include <pugixml.hpp>
#include <string>
#include <string_view>

struct zip;

// The container of an XLSX file: a zip of XML parts.
namespace xmutest {

/// A parsed XML part and the buffer that its nodes point into.
struct XmlPart {
  std::string text;
  pugi::xml_document document;

  [[nodiscard]] pugi::xml_node root() const { return document.document_element(); }
};

class ZipPackage {
 public:
  /// `name` identifies the file in error messages.
  ZipPackage(std::string bytes, std::string name);

  /// Returns an empty part if `part_path` is empty. `kMaxDocumentBytes` limits the total uncompressed size of all parts
  /// read.
  std::unique_ptr<XmlPart> read_part(const std::string& part_path);
  [[noreturn]] void throw_invalid_workbook(std::string_view reason) const;

 private:
  std::string bytes_;
  std::string name_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  size_t uncompressed_size_ = 0;
  size_t node_count_ = 0;
};

/// Returns a ZIP archive of `parts`, which maps paths to contents.
std::string create_zip(const std::map<std::string, std::string>& parts);

/// XML namespace prefixes vary between writers, so these functions ignore them.
std::string_view get_local_name(const char* name);
pugi::xml_node find_child(pugi::xml_node parent, std::string_view name);

}  // namespace xmutest
