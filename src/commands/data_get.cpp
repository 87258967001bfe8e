#include <nlohmann/json.hpp>

#include "xmutest/commands/split_writer.h"
#include "xmutest/data/labels.h"
#include "xmutest/net/retry.h"
#include "xmutest/util/error.h"
#include "xmutest/util/hash.h"
#include "xmutest/util/json.h"
#include "xmutest/util/log.h"
#include "xmutest/util/resources.h"

namespace xmutest {
namespace {

constexpr const char* kManifestPath = "configs/data/sources.json";

/// Returns the local path of `source`, a manifest's `{"url", "git_blob"}`: the file in `directory` if its hash matches,
/// or else the staged download.
fs::path download_source(const Json& source, const fs::path& directory, FileTransaction& transaction,
                         OutputDirectory& download_directory) {
  const std::string url = source.at("url");
  const std::string expected_hash = source.at("git_blob");
  fs::path path = directory / fs::path(url).filename();
  if (fs::is_regular_file(path) && compute_git_blob_hash(read_file(path)) == expected_hash) return path;
  fs::path staged_path = download_directory.stage(transaction, path.filename());
  log_info("Downloading {}", url);
  std::string bytes;
  const auto append_chunk = [&](std::string_view chunk) {
    bytes += chunk;
    if (bytes.size() > kMaxDocumentBytes) throw std::runtime_error(url + " exceeds the size limit for a data set.");
  };
  try {
    const HttpResponse response = send_with_retries({}, [&] {
      bytes.clear();
      return send_following_redirects(url, [&](const std::string& request_url) {
        return HttpRequest{.url = request_url, .on_body = append_chunk};
      });
    });
    if (response.status != 200) throw NetworkError(fmt::format("the server returned status {}", response.status));
  } catch (const NetworkError& error) {
    throw NetworkError(fmt::format("cannot download {}: {}. Try again, or save that file as {} and repeat the command.",
                                   url, error.what(), path.string()));
  }
  if (const std::string actual_hash = compute_git_blob_hash(bytes); actual_hash != expected_hash) {
    throw NetworkError(
        fmt::format("{} has the hash {}, not {}, so it was not saved. Try again.", url, actual_hash, expected_hash));
  }
  write_file(staged_path, bytes);
  return staged_path;
}

/// `row_numbers_by_split` maps split names to lists of 1-based post numbers. Unlisted posts go to the training split.
std::vector<Split> assign_splits_by_row_number(const Json& row_numbers_by_split, size_t post_count) {
  std::vector<Split> split_assignments(post_count, Split::train);
  for (const auto& [name, row_numbers] : row_numbers_by_split.items()) {
    for (const size_t row_number : row_numbers) {
      if (row_number < 1 || row_number > post_count)
        throw UserError("the manifest names post {}, but the file has {}.", row_number, post_count);
      split_assignments[row_number - 1] = parse_split(name);
    }
  }
  return split_assignments;
}

GetResult fetch_dataset(const Json& entry, const SplitOutput& output) {
  GetResult result{.license_terms = entry.at("terms"), .citation = entry.at("citation")};
  SplitDirectory split_directory(output, "");
  FileTransaction& transaction = split_directory.get_transaction();
  const fs::path source_directory = fs::path(output.output_directory) / "source";
  OutputDirectory download_directory(source_directory, "get", [] { return std::vector<std::string>(); });
  Dataset dataset(download_source(entry.at("posts"), source_directory, transaction, download_directory),
                  {.bad_rationale_policy = ReadOptions::BadRationalePolicy::ignore});
  const Json label_mapping = entry.value("labels", Json::object());
  for (Post& post : dataset.corpus.posts) post.label = label_mapping.value(normalize_label(post.label), post.label);
  const std::vector<Split> split_assignments =
      entry.contains("rows")
          ? assign_splits_by_row_number(entry["rows"], dataset.corpus.posts.size())
          : assign_splits_from_file(
                dataset.corpus, download_source(entry.at("split"), source_directory, transaction, download_directory));
  download_directory.stage_manifest(transaction);
  result.split = split_directory.write(dataset, split_assignments);
  return result;
}

}  // namespace

void GetOptions::register_options(Options& options) {
  options.add("name", name, "NAME", "The data set: hatexplain or hatebrxplain").mark_positional();
  output.register_options(options);
  options.add("manifest", manifest_path, "FILE", "URLs and hashes that replace those of configs/data/sources.json")
      .mark_input();
}

GetResult get_data(const GetOptions& options) {
  const Json manifest = options.manifest_path.empty()
                            ? parse_json_object(get_embedded_resources().at(kManifestPath), kManifestPath)
                            : read_json_object(options.manifest_path);
  std::vector<std::string> dataset_names;
  for (const auto& [name, entry] : manifest.items()) {
    try {
      if (normalize_column_name(name) == normalize_column_name(options.name))
        return fetch_dataset(entry, options.output);
    } catch (const Json::exception& error) {
      throw UserError("{}: the entry {} is not as docs/data.md describes: {}.", options.manifest_path, quote(name),
                      error.what());
    }
    dataset_names.push_back(name);
  }
  throw UserError("there is no data set {}.{} The data sets are {}.", quote(options.name),
                  format_suggestion(options.name, dataset_names), quote_values(dataset_names));
}

}  // namespace xmutest
