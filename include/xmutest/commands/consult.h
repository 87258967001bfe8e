#pragma once

#include <string>

#include "xmutest/commands/file_options.h"
#include "xmutest/llm/chat_options.h"

namespace xmutest {

struct ConsultOptions {
  PostFiles files;
  ChatOptions chat;
  std::string replies_path;
  bool dry_run = false;

  void register_options(Options& options);
};

/// The result of a subcommand that writes one record per post.
struct RecordsResult {
  size_t post_count = 0;
  /// True if LLM server errors left the results incomplete. The records are still written, with their statuses.
  bool server_failed = false;
};

RecordsResult consult(const ConsultOptions& options);

}  // namespace xmutest
