#pragma once

#include <string>
#include <vector>

#include "number_format.h"
#include "zip_package.h"

namespace xmutest {

/// Converts a worksheet's `c` elements to text.
class CellReader {
 public:
  /// The arguments are the root elements of the three XML parts. `shared_strings` and `styles` may be empty.
  CellReader(pugi::xml_node workbook, pugi::xml_node shared_strings, pugi::xml_node styles);

  /// Reads `cell` into `text`, and returns false if it is corrupt. A failed formula yields its error value, such as
  /// "#N/A", or its source text if `is_text_column`.
  bool read_cell(pugi::xml_node cell, bool is_text_column, std::string& text) const;

 private:
  [[nodiscard]] std::string format_number(pugi::xml_text value, size_t style_index) const;

  std::vector<std::string> shared_strings_;
  /// Indexed by style.
  std::vector<NumberFormat> number_formats_;
  bool is_1904_epoch_;
};

/// Escapes `text` for a `t` element. Characters that are invalid in XML are written as, for example, `_x001B_`.
std::string escape_cell(std::string_view text);

}  // namespace xmutest
