#include "support/support.h"

namespace xmutest {
namespace {

class HtmlReportTest : public TempDirectoryTest {
 protected:
  void SetUp() override {
    if (run_shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not installed";
  }

  /// Loads the file `name` in an offline browser, runs `script` after the page's scripts, and returns its result.
  Json run_in_browser(const std::string& name, const std::string& script) {
    create_file("driven.html",
                read_file(get_path(name)) + R"(<script>
      const all = (selector) => [...document.querySelectorAll(selector)];
      const texts = (selector) => all(selector).map((element) => element.textContent.trim());
      const choose = (id, value) => {
        document.getElementById(id).value = value;
        document.getElementById(id).dispatchEvent(new Event("input", {bubbles: true}));
        return texts(".about bdi");
      };
      document.title = btoa(encodeURIComponent(JSON.stringify((() => {)" +
                    script + "})())).replace(/%(..)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16))));</script>");
    const ProcessResult result = run_shell(
        "HOME=$PWD chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage "
        "--disable-background-networking "
        "--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --dump-dom "
        "\"file://$PWD/driven.html\" | "
        "sed -n 's|^<title>\\(.*\\)</title>$|\\1|p' | base64 -d");
    return parse_json(result.out, "the browser's output, with standard error: " + result.err);
  }
};

TEST_F(HtmlReportTest, FiltersSortsAndEscapesMarkup) {
  create_file("gold.csv",
              "id,text,label,rationale\n"
              "a,you <script>window.ran=1</script> clown,hate,0 0 1\n"
              "b,</script><img/src=x/onerror=window.ran=1> {{ x }},normal,\n"
              "c,@user تم بہت بیوقوف ہو,hate,0 0 0 1 0\n"
              "d,कुत्तों को भौंकने दो,hate,1 0 1 0\n");
  create_file("model.csv",
              "id,method,label,rationale\na,ngram,hate,0 1 1\nb,ngram,normal,1 1 0 0\nc,ngram,hate,0 0 0 1 "
              "0\nd,ngram,normal,1 1 0 0\n");
  create_file("llm.csv",
              "id,method,label,rationale\na,llm,harmful,0 0 1\nb,llm,benign,1 0 0 0\nc,llm,harmful,0 0 1 1 "
              "0\nd,llm,harmful,1 0 0 0\n");
  run_expecting_success("eval --data gold.csv --explanations model.csv --explanations llm.csv -o page.html");
  const Json page_state = run_in_browser("page.html", R"(
    const seen = {hiddenAtFirst: !all(".text")[0].checkVisibility(), warning: texts("#warning p")[0]};
    document.getElementById("reveal").click();
    seen.shown = all(".text")[0].checkVisibility();
    seen.found = choose("search", "<SCRIPT>");
    seen.lanes = texts(".who bdi");
    seen.text = texts(".text")[0];
    seen.ran = window.ran ?? all("img").length;
    choose("search", "");
    seen.benign = choose("label", "normal");
    seen.paintedAsHarm = all(".text .harm").length;
    choose("label", "");
    seen.wrong = choose("errors", "Wrong label");
    seen.words = texts(".text .harm.on");
    choose("errors", "All posts");
    seen.sorted = choose("order", "Disagreement");
    seen.directions = all("article").map((post) => post.querySelector(".text").dir);
    seen.matrix = texts(".matrix button");
    seen.rows = texts("#scores .card > .scroll tbody th");
    return seen;)");
  EXPECT_EQ(page_state["hiddenAtFirst"], true);
  EXPECT_THAT(page_state["warning"].get<std::string>(), HasSubstr("offensive"));
  EXPECT_EQ(page_state["shown"], true);
  EXPECT_THAT(page_state["found"], ElementsAre("a"));
  EXPECT_THAT(page_state["lanes"], ElementsAre("Human", "ngram", "llm"));
  EXPECT_EQ(page_state["text"], "you <script>window.ran=1</script> clown");
  EXPECT_EQ(page_state["ran"], 0);
  EXPECT_THAT(page_state["benign"], ElementsAre("b"));
  EXPECT_EQ(page_state["paintedAsHarm"], 0);
  EXPECT_THAT(page_state["wrong"], ElementsAre("d"));
  EXPECT_THAT(page_state["words"], ElementsAre("कुत्तों", "भौंकने", "कुत्तों"));
  EXPECT_THAT(page_state["sorted"], ElementsAre("d", "a", "b", "c"));
  EXPECT_THAT(page_state["directions"], ElementsAre("ltr", "ltr", "ltr", "rtl"));
  EXPECT_THAT(page_state["matrix"], ElementsAre("2", "1", "0", "1"));
  EXPECT_THAT(page_state["rows"], ElementsAre("ngram", "llm", "Random words", "Every word"));
}

TEST_F(HtmlReportTest, RendersOnePageOf10000PostsAndSearchesAll) {
  run_shell("seq 10000 | sed 's/.*/you clown number &./' > posts.txt");
  run_expecting_success("explain posts.txt --model $fixtures/trained/format-1-bert --method attention -o page.html");
  const Json page_state =
      run_in_browser("page.html", R"(return [texts("#count")[0], all("article").length, choose("search", "9999.")];)");
  EXPECT_THAT(page_state, ElementsAre("10,000 of 10,000 posts", 40, Json::array({"9999"})));
}

TEST_F(HtmlReportTest, ShowsRewriteDiff) {
  make_masked_lm("bert");
  create_file("posts.csv", "text\n<b>you</b> are a shameless clown really\n");
  const std::string command = "soften posts.csv --model $fixtures/trained/format-3-guided --filler filler-bert";
  const Json record = run_expecting_success(command).parse_json_lines().at(0);
  run_expecting_success(command + " -o page.html");
  const Json page_state =
      run_in_browser("page.html", R"(return {gone: texts("del"), tags: texts(".tag"), bold: all("b").length};)");
  ASSERT_EQ(page_state["gone"].size(), record["replaced"].size());
  EXPECT_EQ(page_state["gone"].at(0), record["replaced"][0]["word"]);
  EXPECT_EQ(page_state["tags"].back(), "softened");
  EXPECT_EQ(page_state["bold"], 0);
}

}  // namespace
}  // namespace xmutest
