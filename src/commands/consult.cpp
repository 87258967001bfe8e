#include "xmutest/commands/consult.h"

#include <deque>

#include "llm_annotator.h"
#include "post_stream.h"
#include "xmutest/text/unicode.h"
#include "xmutest/util/error.h"
#include "xmutest/util/log.h"

namespace xmutest {
namespace {

void check_flags(const ConsultOptions& options) {
  if (options.chat.url.empty() == options.replies_path.empty()) {
    throw UserError(
        "give either --url, the address of a server to send the posts to (as in http://localhost:8080/v1), or "
        "--replies, a file of replies collected elsewhere.");
  }
  if (options.dry_run && options.chat.url.empty()) throw UserError("--dry-run shows what would be sent to --url.");
  options.files.output.check_not_input_path(options.replies_path, "the file of replies");
  options.files.output.check_not_input_path(options.chat.prompt_path, "the prompt");
}

size_t print_dry_run(PostStream& stream, const ChatOptions& options) {
  ChatClient client(options);
  size_t post_count = 0;
  size_t request_count = 0;
  for (; const auto post = stream.next(); ++post_count) {
    if (trim(post->text).empty() || !client.needs_request(*post) || ++request_count > 1) continue;
    const std::string request = client.format_request(*post);
    for (const std::string_view line : split_at(request, "\n")) write_file("-", escape_control_characters(line) + "\n");
  }
  write_file("-", fmt::format("{} requests for {} posts, excluding blank, duplicate and cached ones. None was sent.\n",
                              request_count, post_count));
  return post_count;
}

}  // namespace

void ConsultOptions::register_options(Options& options) {
  files.register_options(options);
  chat.register_options(options, "url", "URL of the OpenAI-compatible server that receives the posts");
  options.add("seed", chat.seed, "Sampling seed for the server; by default none is sent").set_range(0, 2147483647);
  options.add("dry-run", dry_run, "Print the first request and the request count, and send nothing");
  options.add("replies", replies_path, "FILE", "Table of id and reply to read instead of calling --url").mark_input();
  files.read_options.register_options(options);
}

RecordsResult consult(const ConsultOptions& options) {
  check_flags(options);
  PostStream stream(options.files, {.has_word_explanations = true, .has_llm_annotation = true});
  if (options.dry_run) return {.post_count = print_dry_run(stream, options.chat)};
  LlmAnnotator annotator(options.chat, options.replies_path, options.files.read_options.encoding);
  stream.begin_output(LabelSet::make_binary_label_set(), get_request_settings(options.chat));
  {
    // Large enough that one slow response does not leave the other connections idle.
    const size_t prefetch_count = 256 * static_cast<size_t>(options.chat.concurrency);
    ProgressBar progress("Consulting", stream.post_count(), "posts");
    for (std::deque<Post> pending_posts;; pending_posts.pop_front()) {
      while (pending_posts.size() < prefetch_count) {
        std::optional<Post> post = stream.next();
        if (!post) break;
        annotator.submit_post(pending_posts.emplace_back(*std::move(post)));
      }
      if (pending_posts.empty()) break;
      const Explanation record = annotator.get_result(pending_posts.front());
      stream.write({&pending_posts.front(), 1}, {&record, 1});
      progress.advance(1);
    }
  }
  const size_t post_count = stream.finish("");
  return {.post_count = post_count, .server_failed = !annotator.log_summary()};
}

}  // namespace xmutest
