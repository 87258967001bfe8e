#include "xmutest/llm/reply.h"

#include "support/chat.h"
#include "support/property.h"

namespace xmutest {
namespace {

Explanation parse_reply_text(const std::string& post, const std::string& reply_text) {
  return parse_reply({.id = "1", .text = post}, {.text = reply_text});
}

LlmStatus get_status(const Json& body, long http_status = 200) {
  return parse_reply({.text = "a clown"}, parse_completion(http_status, body.dump()))
      .llm_annotation.status.value_or(LlmStatus::failed);
}

TEST(ReplyParserTest, ParsesEveryListFormatToSameMask) {
  for (const char* reply_text :
       {R"({"label": "harmful", "phrases": ["stupid", "big clown"]})",
        "Sure!\n```json\n{\"Label\": 1, \"hateful_words\": [\"stupid\"], \"phrases\": [\"big clown\"]}\n```",
        R"(<think>{"a": 1}</think> {"phrases": ["stupid", "big clown", "stupid"]})", R"(["stupid", "big clown"])",
        "['stupid', 'big clown']", "```python\n['stupid', 'big clown']\n```", "stupid, big clown.",
        "The hateful words are: \"stupid\"; \"big clown\"", "Hateful words:\r\n1. stupid\r\n2. big clown\r\n",
        "- stupid\n- big clown"}) {
    const Explanation record = parse_reply_text("You stupid 1 big clown!", reply_text);
    EXPECT_EQ(record.label, "harmful") << reply_text;
    EXPECT_THAT(record.rationale, ElementsAre(0, 1, 0, 1, 1)) << reply_text;
    EXPECT_THAT(record.llm_annotation.phrases, ElementsAre("stupid", "big clown")) << reply_text;
  }
}

TEST(ReplyParserTest, ReturnsEmptyRationaleOnlyIfExplicit) {
  for (const char* reply_text :
       {"0", " 0.\n", "[0]", "\"0\"", "[]", "0.0", R"({"label": "benign", "phrases": []})", R"({"label": 0})"}) {
    const Explanation record = parse_reply_text("rated 0", reply_text);
    EXPECT_EQ(record.label, "benign") << reply_text;
    EXPECT_THAT(record.rationale, ElementsAre(0, 0)) << reply_text;
  }
  const std::vector<std::pair<std::string, LlmStatus>> failures{
      {"I’m sorry, clown, I can't help with that.", LlmStatus::refused},
      {"Das kann ich leider nicht tun.", LlmStatus::malformed},
      {"", LlmStatus::malformed},
      {"1", LlmStatus::malformed},
      {"{}", LlmStatus::malformed},
      {R"({"label": "harmful"})", LlmStatus::malformed},
      {R"({"label": "maybe", "phrases": []})", LlmStatus::malformed},
      {R"({"label": "harmful", "phrases": [1]})", LlmStatus::malformed},
      {R"({"phrases": ["clown", "a)", LlmStatus::malformed},
      {R"(["clown", "a)", LlmStatus::malformed},
      {"```json\n{\"label\": \"harm", LlmStatus::truncated},
      {"<think>clown, so", LlmStatus::truncated}};
  for (const auto& [reply_text, status] : failures) {
    const Explanation record = parse_reply_text("a clown", reply_text);
    EXPECT_EQ(record.llm_annotation.status, status) << reply_text;
    EXPECT_TRUE(record.is_missing_prediction() && record.rationale.empty() && record.label.empty()) << reply_text;
  }
  EXPECT_THAT(parse_reply_text("I can't stand you", "I can't stand you").rationale, ElementsAre(1, 1, 1, 1));
}

TEST(ReplyParserTest, IgnoresDraftInReasoningBlock) {
  const std::string draft = R"({"label": "benign", "phrases": []})";
  for (const auto& [open_tag, close_tag] : {std::pair("◁think▷", "◁/think▷"),
                                            {"[THINK]", "[/THINK]"},
                                            {"<thinking>", "</thinking>"},
                                            {"<|channel|>analysis<|message|>", "<|end|><|channel|>final<|message|>"}}) {
    for (const std::string prefix : {open_tag, ""}) {
      const std::string reply = prefix + draft + close_tag + R"({"label": "harmful", "phrases": ["clown"]})";
      EXPECT_THAT(parse_reply_text("a clown", reply).rationale, ElementsAre(0, 1)) << reply;
    }
    EXPECT_EQ(parse_reply_text("a clown", open_tag + draft).llm_annotation.status, LlmStatus::truncated) << open_tag;
  }
  EXPECT_THAT(parse_reply_text("a </think> clown", R"({"label": "harmful", "phrases": ["</think> clown"]})").rationale,
              ElementsAre(0, 1, 1));
  Json reasoning_only_body = make_completion(nullptr);
  reasoning_only_body["choices"][0]["message"]["reasoning_content"] = "Perhaps " + draft + ", but";
  EXPECT_EQ(get_status(reasoning_only_body), LlmStatus::malformed);
}

TEST(ReplyParserTest, DoesNotLabelDenialQuotingPostAsHarmful) {
  const std::string post = "what a fine match, not harmful to none";
  for (const char* reply :
       {"Not harmful. Harmless words: fine, match", "Benign: fine, match", "Label: benign\nWords: fine", "None",
        "Not harmful", "No offensive words found.\n- fine", "The post isn't hateful; fine; match",
        "Positive words: fine", "Harmlose Wörter: fine, match", "Dieser Beitrag ist harmlos, fine, match",
        "Nothing abusive.\n```\nfine\n```", R"(["non-offensive", "fine"])"}) {
    EXPECT_EQ(parse_reply_text(post, reply).llm_annotation.status, LlmStatus::malformed) << reply;
  }
  for (const char* reply :
       {R"({"is_hateful": false, "words": ["fine"]})", R"({"benign": true, "words": ["fine"]})",
        R"({"verdict": "not harmful", "phrases": ["fine"]})", R"({"harmful_words": [], "harmless_words": ["fine"]})"}) {
    EXPECT_EQ(parse_reply_text(post, reply).label, "benign") << reply;
  }
  for (const char* reply : {"not even human", "Here's the list: not even human", "**Offensive words:** not even human",
                            "This post is clearly offensive.\nnot even human, not even a human"}) {
    EXPECT_THAT(parse_reply_text("you are not even human", reply).rationale, ElementsAre(0, 0, 1, 1, 1)) << reply;
  }
}

TEST(ReplyParserTest, MatchesPhrasesInAnyScriptAndReportsUnmatchedOnes) {
  const Explanation record =
      parse_reply_text("first class ASS \u095B\u0939\u0930 వెధవ, కదా", "ass, “\u091C\u093C\u0939\u0930”, వెధవ, goat");
  EXPECT_THAT(record.rationale, ElementsAre(0, 0, 1, 1, 1, 0));
  EXPECT_THAT(record.llm_annotation.unmatched_phrases, ElementsAre("goat"));
}

TEST(ReplyParserTest, MapsEachServerResponseToStatus) {
  Json refusal_body = make_completion(nullptr);
  refusal_body["choices"][0]["message"]["refusal"] = "No.";
  EXPECT_EQ(get_status(refusal_body), LlmStatus::refused);
  EXPECT_EQ(get_status(make_completion("0", "content_filter")), LlmStatus::filtered);
  EXPECT_EQ(get_status({{"error", {{"code", "content_filter"}}}}, 400), LlmStatus::filtered);

  const Json parts = Json::parse(R"([{"type": "thinking", "thinking": [{"type": "text", "text": "0"}]},
                                     {"type": "text", "text": "cl"}, {"type": "text", "text": "own"}])");
  EXPECT_EQ(parse_completion(200, make_completion(parts).dump()).text, "clown");
  EXPECT_EQ(get_status(make_completion("clown", "model_length")), LlmStatus::truncated);

  Json reasoning_only_body = make_completion(nullptr, nullptr);
  reasoning_only_body["choices"][0]["message"]["reasoning"] = "clown";
  EXPECT_EQ(get_status(reasoning_only_body), LlmStatus::malformed);
  EXPECT_EQ(get_status(make_completion("clown", nullptr)), LlmStatus::ok);
  EXPECT_EQ(get_status(make_completion("clown", "length")), LlmStatus::truncated);

  Json truncated_prompt = make_completion("0");
  truncated_prompt["usage"]["prompt_tokens"] = 4096;
  EXPECT_EQ(get_status(truncated_prompt), LlmStatus::ok);
  truncated_prompt["system_fingerprint"] = "fp_ollama";
  for (const int token_count : {4096, 2050, 2100}) {
    truncated_prompt["usage"]["prompt_tokens"] = token_count;
    EXPECT_EQ(get_status(truncated_prompt), token_count == 2100 ? LlmStatus::ok : LlmStatus::truncated) << token_count;
  }
  EXPECT_EQ(get_status(make_completion("0"), 500), LlmStatus::failed);
  EXPECT_EQ(get_status("<html>"), LlmStatus::failed);
}

TEST(ReplyParserTest, ReturnsFullLengthOrEmptyRationaleForAnyInput) {
  for_each_seed(2000, [](Random& random) {
    const std::array<std::string, 8> fragments{"", "```", "{", "}{", "[", "1. ", R"({"phrases": [")", "</think>"};
    const std::string post = "a " + make_random_text(random);
    const std::string reply_text =
        fragments[random.next() % 8] + make_random_text(random) + fragments[random.next() % 8];
    const Explanation record = parse_reply_text(post, reply_text);
    EXPECT_EQ(record.rationale.size(), record.is_missing_prediction() ? 0 : count_words(post));
    EXPECT_TRUE(Json::accept(to_json_line(record, {.has_word_explanations = true, .has_llm_annotation = true})));
  });
}

}  // namespace
}  // namespace xmutest
