#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inline_marks.h"
#include "xmutest/data/read_options.h"
#include "xmutest/io/table.h"

namespace xmutest {

class BufferedTable;

/// The column indices of a table's text, id, label and rationales.
struct PostColumns {
  PostColumns() = default;
  /// Resolves the columns from `options`, then from the default names. Throws if a column is ambiguous, naming the flag
  /// that selects it.
  PostColumns(const Table& table, const ReadOptions& options, bool read_annotations);

  [[nodiscard]] std::string describe_mapping(const Table& table) const;

  /// Returns the text of `row`, joining a list of words. Throws if the cell is missing or holds an object.
  [[nodiscard]] std::string read_text(const Table& table, const Row& row) const;
  /// The cell of the rationale column `rationales[index]`. An unedited `marked_words` cell gives the mask
  /// beside it, and an unmarked copy of the post in a column of inline marks gives "". Call it on the table's rows in
  /// order.
  [[nodiscard]] std::string_view get_rationale_cell(const Row& row, size_t index) const;

  /// The number of columns that the table had at construction.
  size_t column_count = 0;
  size_t text_index = 0;
  std::optional<size_t> id_index;
  std::optional<size_t> label_index;
  std::vector<size_t> rationale_indices;
  /// As in HateXplain: the label is a list of annotators.
  bool has_label_votes = false;
  bool is_escaped = false;

 private:
  /// Whether a string in the text column can be a serialized list or object, as in a CSV from pandas.
  enum class LiteralPolicy : uint8_t { never, if_untyped, always };

  struct RationaleState {
    /// For `marked_words`, the column of its mask.
    std::optional<size_t> mask_column;
    InlineMarkVote vote;
  };

  /// `index` is into `rationale_indices`.
  [[nodiscard]] bool is_unannotated_copy(const Row& row, size_t index) const;

  LiteralPolicy literal_policy_ = LiteralPolicy::never;
  /// With `--text-column data.text`, the keys that lead from the cell to the post: {"text"}.
  std::vector<std::string> text_keys_;
  mutable std::vector<RationaleState> rationale_states_;
  /// Null unless the table is from `open_post_table`.
  const BufferedTable* buffered_table_ = nullptr;
};

std::unique_ptr<Table> open_post_table(const fs::path& path, const ReadOptions& options);

/// Returns the id for a row without one: its line number in plain text, else the 1-based `post_number`.
std::string get_default_id(const Table& table, const Row& row, size_t post_number);

}  // namespace xmutest
