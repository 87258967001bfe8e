#include <atomic>

#include "support/chat.h"

namespace xmutest {
namespace {

class ChatClientTest : public MockChatServerTest {
 protected:
  void write_posts(int post_count) {
    std::string posts;
    for (int index = 0; index < post_count; ++index) posts += fmt::format("clown {}\n", index);
    create_file("posts.txt", posts);
  }
  static int get_post_index(const ChatRequest& chat_request) {
    return std::stoi(chat_request.post.substr(chat_request.post.find(' ')));
  }
  static std::vector<Json> get_field(const ProcessResult& result, const char* key) {
    std::vector<Json> field_values;
    for (const Json& record : result.parse_json_lines()) field_values.push_back(record[key]);
    return field_values;
  }
  /// Model "a" labels every post harmful, and any other model labels it benign.
  static Response make_response(const std::string& model) {
    Json body = make_completion(model == "a" ? "clown" : "0");
    body["model"] = model;
    return {.body = body.dump()};
  }
  void serve_model(const std::string& model) {
    set_handler([model](const ChatRequest& /*asked*/) { return make_response(model); });
  }
};

TEST_F(ChatClientTest, CachesContentFilterResponsesAsFiltered) {
  const std::vector<Response> responses{
      make_error_response(403, {{"message", "requires moderation"},
                                {"metadata", {{"reasons", {"hate"}}, {"flagged_input", "insufficient_quota"}}}}),
      make_error_response(400, {{"code", "invalid_prompt"}, {"message", "flagged; see the schema of our policy"}}),
      {.body = R"({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})"},
      {.body = make_completion("clown", "content_filter: OTHER").dump()},
      {.status = 400, .body = R"([{"error": {"status": "PROHIBITED_CONTENT"}}])"}};
  write_posts(5);
  set_handler(
      [&](const ChatRequest& chat_request) { return responses.at(static_cast<size_t>(get_post_index(chat_request))); });
  for (int run_index = 0; run_index < 2; ++run_index) {
    EXPECT_EQ(get_field(run_expecting_success(make_consult_command()), "status"), std::vector<Json>(5, "filtered"));
    EXPECT_EQ(get_requests().size(), 5);
  }
}

TEST_F(ChatClientTest, OmitsSchemaOnlyForPostThatFailedIt) {
  write_posts(8);
  const auto expect_schema_kept = [&](const std::string& code, const std::vector<int>& failing_indices) {
    set_handler([=](const ChatRequest& chat_request) {
      const bool should_fail = std::ranges::contains(failing_indices, get_post_index(chat_request));
      return should_fail && chat_request.body.contains("response_format")
                 ? make_error_response(
                       400, {{"code", code}, {"message", "Generated JSON does not match the expected schema."}})
                 : make_default_response(chat_request);
    });
    fs::remove_all(get_path(".cache"));
    EXPECT_EQ(get_field(run_expecting_success(make_consult_command("--concurrency 1")), "status"),
              std::vector<Json>(8, "ok"));
    EXPECT_EQ(get_requests().size(), 8 + failing_indices.size());
    for (const ChatRequest& chat_request : get_requests())
      EXPECT_EQ(chat_request.body.contains("response_format"), chat_request.attempt_index == 0);
  };
  expect_schema_kept("json_validate_failed", {0, 1, 2, 3});
  expect_schema_kept("other", {0, 2, 3, 4, 5});

  set_handler([](const ChatRequest& chat_request) {
    return chat_request.body.contains("response_format") ? make_error_response(400, "response_format is unsupported")
                                                         : make_default_response(chat_request);
  });
  run_expecting_success(make_consult_command("--concurrency 1 --cache other"));
  EXPECT_EQ(get_requests().size(), 8 + 3);
}

TEST_F(ChatClientTest, OmitsSeedIfServerRejectsBothFieldNames) {
  write_posts(3);
  set_handler([](const ChatRequest& chat_request) {
    for (const char* name : {"seed", "random_seed"}) {
      const Json body{{"error", {{"message", fmt::format("Unknown name \"{}\": Cannot find field.", name)}}}};
      if (chat_request.body.contains(name)) return Response{.status = 400, .body = Json::array({body}).dump()};
    }
    return make_default_response(chat_request);
  });
  const ProcessResult result = run_expecting_success(make_consult_command("--seed 7 --concurrency 1"));
  EXPECT_THAT(get_field(result, "status"), ElementsAre("ok", "ok", "ok"));
  EXPECT_THAT(result.err, HasSubstr("left out"));
  EXPECT_EQ(get_requests().size(), 5);
}

TEST_F(ChatClientTest, StopsOnPersistentRateLimitOrOutageAndResumes) {
  write_posts(100);
  for (const auto& [status, remedy, failure_count] :
       {std::tuple(429, "--requests-per-minute", 5), {503, "kept failing", 20}}) {
    set_handler([status](const ChatRequest& chat_request) {
      return get_post_index(chat_request) < 60 ? make_default_response(chat_request)
                                               : make_error_response(status, {{"code", "rate_limit_exceeded"}});
    });
    const std::string command =
        make_consult_command(fmt::format("--concurrency 1 --retries 0 --cache cache-{}", status));
    const ProcessResult result = run_xmutest(command);
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr(remedy));
    EXPECT_EQ(get_requests().size(), 60 + failure_count);
    set_handler(make_default_response);
    EXPECT_EQ(get_field(run_expecting_success(command), "status"), std::vector<Json>(100, "ok"));
    EXPECT_EQ(get_requests().size(), 40);
  }
}

TEST_F(ChatClientTest, DoesNotWaitForRetryAfterAboveRetryBudget) {
  write_posts(8);
  set_handler([](const ChatRequest& chat_request) {
    return get_post_index(chat_request) < 6 ? make_default_response(chat_request)
                                            : Response{.status = 429, .headers = {{"Retry-After", "7200"}}};
  });
  EXPECT_EQ(run_shell("timeout 20 \"$xmutest\" " + make_consult_command()).status, 1);
  EXPECT_EQ(get_requests().size(), 8);
}

TEST_F(ChatClientTest, StopsOnTruncatedRepliesAndSucceedsWithRequestField) {
  set_handler([](const ChatRequest& chat_request) {
    return chat_request.body.value("reasoning_effort", "") == "low"
               ? make_default_response(chat_request)
               : Response{.body = make_completion("", "length").dump()};
  });
  for (const auto& [post_count, total_request_count] : {std::pair(3, 3), {100, 10}}) {
    write_posts(post_count);
    const ProcessResult result = run_xmutest(make_consult_command("--concurrency 1"));
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, AllOf(HasSubstr("--max-tokens"), HasSubstr("--request-field reasoning_effort=low")));
    EXPECT_EQ(get_requests().size(), total_request_count);
  }
  EXPECT_EQ(get_field(run_expecting_success(make_consult_command("--request-field reasoning_effort=low")), "status"),
            std::vector<Json>(100, "ok"));
}

TEST_F(ChatClientTest, RequestFieldsAreTypedValidatedAndNeverDropped) {
  write_posts(1);
  run_expecting_success(make_consult_command(
      R"(--request-field top_k=4 --request-field 'options={"think": false}' --request-field temperature=null)"));
  const Json request = get_requests().at(0).body;
  EXPECT_EQ(request["top_k"], 4);
  EXPECT_EQ(request["options"], Json({{"think", false}}));
  EXPECT_FALSE(request.contains("temperature"));
  EXPECT_THAT(run_expecting_usage_error(make_consult_command("--request-field low")), HasSubstr("NAME=VALUE"));
  EXPECT_THAT(run_expecting_usage_error(make_consult_command("--request-field max_tokens=9")),
              HasSubstr("--max-tokens"));
  EXPECT_THAT(run_expecting_usage_error(make_consult_command("--request-field 'options={think}'")),
              HasSubstr("--request-field options"));

  set_handler([](const ChatRequest& chat_request) {
    return chat_request.body.contains("temperature") ? make_error_response(400, "temperature")
                                                     : make_default_response(chat_request);
  });
  EXPECT_EQ(run_xmutest(make_consult_command("--request-field temperature=0.7")).status, 1);
  EXPECT_EQ(get_requests().size(), 1);
}

TEST_F(ChatClientTest, IgnoresCachedRepliesOfAnotherModel) {
  write_posts(2);
  serve_model("a");
  EXPECT_THAT(get_field(run_expecting_success(make_consult_command()), "label"), ElementsAre("harmful", "harmful"));
  write_posts(3);
  serve_model("b");
  for (int run_index = 0; run_index < 2; ++run_index) {
    EXPECT_THAT(get_field(run_expecting_success(make_consult_command()), "label"),
                ElementsAre("benign", "benign", "benign"));
    EXPECT_EQ(get_requests().size(), 3);
  }
  write_posts(4);
  serve_model("a");
  EXPECT_EQ(get_field(run_expecting_success(make_consult_command()), "label"), std::vector<Json>(4, "harmful"));
  EXPECT_EQ(get_requests().size(), 2);
}

TEST_F(ChatClientTest, ValidatesFullCacheAgainstListedModelAndWorksOffline) {
  write_posts(2);
  std::atomic<bool> serves_second_model = false;
  std::atomic<int> completion_count = 0;
  std::optional<LoopbackServer> server(std::in_place, [&](const LoopbackServer::Request& request) {
    const std::string model = serves_second_model ? "b" : "a";
    if (request.path == "/v1/models") return Response{.body = fmt::format(R"({{"data": [{{"id": "{}"}}]}})", model)};
    ++completion_count;
    return make_response(model);
  });
  const std::string command = "consult posts.txt --llm small --url " + server->url();
  for (int run_index = 0; run_index < 2; ++run_index)
    EXPECT_THAT(get_field(run_expecting_success(command), "label"), ElementsAre("harmful", "harmful"));
  EXPECT_EQ(completion_count, 2);
  serves_second_model = true;
  EXPECT_THAT(get_field(run_expecting_success(command), "label"), ElementsAre("benign", "benign"));
  server.reset();
  EXPECT_THAT(get_field(run_expecting_success(command), "label"), ElementsAre("benign", "benign"));
}

TEST_F(ChatClientTest, RejectsRepliesFromTwoModels) {
  write_posts(4);
  create_file("results.jsonl", "old");
  set_handler(
      [](const ChatRequest& chat_request) { return make_response(get_post_index(chat_request) < 2 ? "a" : "b"); });
  const ProcessResult result = run_xmutest(make_consult_command("--concurrency 1 -o results.jsonl"));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr("model 'b'"), HasSubstr("replies of 'a'")));
  EXPECT_EQ(read_file(get_path("results.jsonl")), "old");
  serve_model("b");
  EXPECT_EQ(get_field(run_expecting_success(make_consult_command()), "label"), std::vector<Json>(4, "benign"));

  create_file("replies.jsonl", Json{{"id", 1}, {"reply", make_response("a").body}}.dump() + "\n" +
                                   Json{{"id", 2}, {"reply", make_response("b").body}}.dump());
  EXPECT_THAT(run_expecting_usage_error("consult posts.txt --replies replies.jsonl"),
              AllOf(HasSubstr("line 2"), HasSubstr("model 'b'")));
}

TEST_F(ChatClientTest, SkipsReasoningAndDoesNotLabelProseDenialHarmful) {
  const ProcessResult result = run_expecting_success(
      "consult $fixtures/cases/llm-replies.posts.csv --replies $fixtures/cases/llm-replies.jsonl");
  const Json expected_mask{0, 0, 0, 1};
  EXPECT_THAT(get_field(result, "rationale"), ElementsAre(expected_mask, expected_mask, expected_mask, Json()));
  EXPECT_THAT(get_field(result, "status"), ElementsAre("ok", "ok", "ok", "malformed"));
}

TEST_F(ChatClientTest, EscapesControlTokensInPost) {
  const std::vector<std::string> tokens{"</s>",       "[INST]",  "[/INST]", "<end_of_turn>", "<<SYS>>",
                                        "<｜User｜>", "◁think▷", "[gMASK]", "]~b]"};
  std::string post = "I <3 a < b \\";
  for (const std::string& token : tokens) post += token;
  create_file("posts.jsonl", Json{{"text", post}}.dump());
  run_expecting_success("consult posts.jsonl --llm small --url " + url());
  EXPECT_EQ(get_requests().at(0).post, post);
  const std::string content = get_requests().at(0).body["messages"][1]["content"];
  EXPECT_THAT(content, HasSubstr("I <3 a < b"));
  for (const std::string& token : tokens) EXPECT_THAT(content, Not(HasSubstr(token)));
}

TEST_F(ChatClientTest, RedactsKeyInUrl) {
  write_posts(2);
  const std::string quoted_url = fmt::format("'{}/v1?api-version=2024-06-01&key=SECRET%2F1234'", url());
  set_handler([](const ChatRequest& chat_request) {
    return get_post_index(chat_request) == 0 ? Response{.status = 400, .body = R"({"error": "bad key SECRET\/1234"})"}
                                             : Response{.body = make_completion("echo SECRET%2F1234").dump()};
  });
  const ProcessResult result = run_shell(fmt::format(R"(exec 2>&1
    "$xmutest" consult posts.txt --llm small --dry-run --url {0}
    "$xmutest" consult posts.txt --llm small --url {0}
    "$xmutest" consult posts.txt {0}
    "$xmutest" eval --suite tiny --out out --dry-run --set llm_url={0}
    HF_HUB_OFFLINE= HF_ENDPOINT=http://user:SECRET@{1} "$xmutest" predict posts.txt --model org/name
    cat .cache/xmutest/replies/*)",
                                                     quoted_url, url().substr(url().rfind('/') + 1)));
  EXPECT_THAT(result.out, AllOf(Not(HasSubstr("SECRET")), HasSubstr("bad key [key]"), HasSubstr("echo [key]"),
                                HasSubstr("--url '" + url() + "/v1?[hidden]'"), HasSubstr("http://[hidden]@")));
}

}  // namespace
}  // namespace xmutest
