#pragma once

#include <fmt/ranges.h>

#include "support.h"
#include "xmutest/data/post_reader.h"

namespace xmutest {

class PostFileTest : public TempDirectoryTest {
 protected:
  /// Returns each post as "id|text|label|rationale".
  static std::vector<std::string> read_posts_from_file(const fs::path& file, const ReadOptions& options = {}) {
    std::vector<std::string> posts;
    for (const Post& post : read_corpus(file, options).posts) {
      posts.push_back(fmt::format("{}|{}|{}|{}", post.id, post.text, post.label, fmt::join(post.rationale, "")));
    }
    return posts;
  }
  std::vector<std::string> read_posts(std::string_view content, const ReadOptions& options = {}) {
    return read_posts_from_file(create_file(file_name, content), options);
  }
  std::string get_read_error(std::string_view content, const ReadOptions& options = {}) {
    return catch_user_error([&] { read_posts(content, options); });
  }

  std::string file_name = "posts.csv";
};

}  // namespace xmutest
