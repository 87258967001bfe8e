#pragma once

#include <optional>

#include "xmutest/commands/data.h"
#include "xmutest/data/post_reader.h"
#include "xmutest/data/split.h"
#include "xmutest/util/output_directory.h"

// Code common to `data split` and `data get`.
namespace xmutest {

/// A file's posts with all their cells.
struct Dataset {
  Dataset(const fs::path& path, const ReadOptions& options, const std::vector<std::string>& benign_labels = {});

  Corpus corpus;
  bool has_rationales;
  PassthroughColumns extra_columns;
};

/// Assigns splits from a JSON object of id lists, in HateXplain's format. An unlisted post is in no split.
std::vector<Split> assign_splits_from_file(const Corpus& corpus, const fs::path& path);

/// A locked output directory for split files. The constructor throws if it has earlier ones that may not be replaced.
class SplitDirectory {
 public:
  /// `input_path` is never replaced.
  SplitDirectory(SplitOutput output, const fs::path& input_path);

  /// For other files that are to be published with the split.
  FileTransaction& get_transaction() { return transaction_; }
  /// Atomically replaces the earlier split.
  [[nodiscard]] SplitResult write(const Dataset& dataset, const std::vector<Split>& split_assignments);

 private:
  SplitOutput output_;
  FileLock lock_;
  FileTransaction transaction_;
  OutputDirectory directory_;
};

}  // namespace xmutest
