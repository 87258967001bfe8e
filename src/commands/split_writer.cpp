#include "xmutest/commands/split_writer.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "xmutest/util/error.h"
#include "xmutest/util/json.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

const std::vector<std::string> kFormats{"csv", "jsonl", "xlsx"};

std::string get_file_name(const char* split_name, const std::string& format) {
  return fmt::format("{}.{}", split_name, format);
}

bool has_split_column(const fs::path& path) try {
  if (!fs::is_regular_file(path)) return false;
  const auto table =
      open_table({.path = path, .is_known_column = [](std::string_view name) { return name == kSplitColumn; }});
  Row first_row;
  table->next(first_row);
  return find_column(*table, kSplitColumn).has_value();
} catch (const UserError&) {
  return false;
}

/// The files of a split that has no record: those with the split column, in the format that has most of them. The
/// others are copies that the user made.
std::vector<std::string> find_unrecorded_split(const fs::path& directory) {
  std::vector<std::string> split_file_names;
  for (const std::string& format : kFormats) {
    std::vector<std::string> names;
    for (const char* split_name : kSplitNames) {
      if (has_split_column(directory / get_file_name(split_name, format)))
        names.push_back(get_file_name(split_name, format));
    }
    if (names.size() > split_file_names.size()) split_file_names = std::move(names);
  }
  return split_file_names;
}

/// The cell of `kBenignLabelsColumn`. Empty if the benign labels are unknown, or their names identify them.
std::string format_benign_labels(const Corpus& corpus) {
  std::vector<std::string> labels = corpus.label_schema.label_set().get_benign_names();
  std::erase_if(labels, [&](const std::string& label) {
    return !std::ranges::contains(corpus.posts, normalize_label(label),
                                  [](const Post& post) { return normalize_label(post.label); });
  });
  LabelSet inferred_label_set(corpus.label_schema.label_set().names());
  inferred_label_set.resolve_benign_labels();
  return labels.empty() || labels == inferred_label_set.get_benign_names() ? "" : Json(labels).dump();
}

std::vector<Cell> make_cells(const Post& post, const Dataset& dataset, const char* split_name,
                             const std::string& benign_labels) {
  std::vector<Cell> cells{{post.id}, {post.text}};
  if (dataset.corpus.has_labels) cells.push_back({post.label});
  if (dataset.has_rationales) cells.push_back({fmt::to_string(post.rationale), Cell::Type::list});
  cells.push_back({split_name});
  if (!benign_labels.empty()) cells.push_back({benign_labels, Cell::Type::list});
  dataset.extra_columns.append_cells(post, cells);
  return cells;
}

}  // namespace

void SplitOutput::register_options(Options& options) {
  options.add("out", output_directory, "DIR", "Output directory for the train, val and test files")
      .mark_required()
      .mark_output();
  options.add_choice("format", format, kFormats, "Output format");
  options.add("overwrite", overwrite, "Replace the files of an earlier split").mark_output();
}

Dataset::Dataset(const fs::path& path, const ReadOptions& options, const std::vector<std::string>& benign_labels) {
  PostReader reader(path, options,
                    {.read_annotations = true, .keep_cells = true, .requested_benign_labels = benign_labels});
  corpus = reader.read_all_posts();
  has_rationales = reader.has_rationales();
  extra_columns = reader.get_extra_columns([](std::string_view name) {
    const std::string key = normalize_column_name(name);
    return key == "id" || key == "text" || key == "label" || key == "rationale" ||
           key == normalize_column_name(kSplitColumn) || key == normalize_column_name(kBenignLabelsColumn);
  });
}

std::vector<Split> assign_splits_from_file(const Corpus& corpus, const fs::path& path) {
  std::unordered_map<std::string, Split> split_by_id;
  const Json ids_by_split = read_json_object(path);
  for (const auto& [name, ids] : ids_by_split.items()) {
    if (parse_split(name) == Split::none || !ids.is_array()) {
      throw UserError(
          R"({}: {} is not a split name with a list of ids. Write {{"train": [...], "val": [...], "test": [...]}}.)",
          path.string(), quote(name));
    }
    for (const Json& id : ids) {
      const auto [entry, is_new] = split_by_id.try_emplace(format_scalar(id), parse_split(name));
      if (entry->second != parse_split(name))
        throw UserError("{} puts the id {} in two splits.", path.string(), quote(entry->first));
    }
  }
  std::vector<Split> split_assignments;
  split_assignments.reserve(corpus.posts.size());
  for (const Post& post : corpus.posts)
    split_assignments.push_back(split_by_id.contains(post.id) ? split_by_id[post.id] : Split::none);
  for (const Post& post : corpus.posts) split_by_id.erase(post.id);
  if (!split_by_id.empty()) {
    throw UserError(
        "{} names {} ids that {} lacks, such as {}. If its ids are in another column, name it with --id-column.",
        path.string(), split_by_id.size(), corpus.name(), quote(split_by_id.begin()->first));
  }
  return split_assignments;
}

SplitDirectory::SplitDirectory(SplitOutput output, const fs::path& input_path)
    : output_(std::move(output)),
      lock_(lock_directory(output_.output_directory)),
      transaction_(FileTransaction::create_in_directory(output_.output_directory)),
      directory_(output_.output_directory, "split", [&] { return find_unrecorded_split(output_.output_directory); }) {
  for (const char* split_name : kSplitNames) {
    for (const std::string& format : kFormats) {
      if (!directory_.owns_file(get_file_name(split_name, format))) continue;
      const fs::path path = fs::path(output_.output_directory) / get_file_name(split_name, format);
      if (is_same_file(path, input_path == "-" ? "/dev/stdin" : input_path)) {
        throw UserError("{} is the file to split, which would be lost. Choose another --out.", path.string());
      }
      if (!output_.overwrite) {
        throw UserError("{} is already there. Choose another --out, or pass --overwrite to replace it.", path.string());
      }
    }
  }
}

SplitResult SplitDirectory::write(const Dataset& dataset, const std::vector<Split>& split_assignments) {
  std::vector<std::string> columns{"id", "text"};
  if (dataset.corpus.has_labels) columns.emplace_back("label");
  if (dataset.has_rationales) columns.emplace_back("rationale");
  columns.emplace_back(kSplitColumn);
  const std::string benign_labels = format_benign_labels(dataset.corpus);
  if (!benign_labels.empty()) columns.emplace_back(kBenignLabelsColumn);
  columns.append_range(dataset.extra_columns.names);

  SplitResult result;
  for (size_t index = 0; const char* name : kSplitNames) {
    const auto split = static_cast<Split>(index++);
    const auto post_count = static_cast<size_t>(std::ranges::count(split_assignments, split));
    if (post_count == 0) continue;
    const std::string file_name = get_file_name(name, kFormats[static_cast<size_t>(output_.format)]);
    result.files.emplace_back(fs::path(output_.output_directory) / file_name, post_count);
    const auto writer = create_table_writer(directory_.stage(transaction_, file_name), output_.format, columns);
    for (size_t i = 0; i < split_assignments.size(); ++i) {
      if (split_assignments[i] == split)
        writer->write_row(make_cells(dataset.corpus.posts[i], dataset, name, benign_labels));
    }
    writer->finish();
  }
  // Files from two different splits must never coexist, because training posts would leak into the test set.
  directory_.stage_stale_removals(transaction_);
  directory_.stage_manifest(transaction_);
  transaction_.commit();
  if (const auto unassigned_count = std::ranges::count(split_assignments, Split::none); unassigned_count > 0)
    log_info("Posts in no split, left out: {}.", unassigned_count);
  return result;
}

}  // namespace xmutest
