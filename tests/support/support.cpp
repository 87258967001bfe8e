#include "support.h"

#include <sys/wait.h>

#include <cstdlib>
#include <sstream>

#include "xmutest/util/error.h"

namespace xmutest {

fs::path get_source_path(const std::string& relative_path) {
  return fs::path(SOURCE_DIRECTORY) / relative_path;
}

fs::path get_fixture_path(const std::string& relative_path) {
  return get_source_path("tests/fixtures") / relative_path;
}

std::string catch_user_error(const std::function<void()>& action) {
  try {
    action();
    return "no error";
  } catch (const UserError& error) {
    return error.what();
  }
}

std::vector<Json> ProcessResult::parse_json_lines() const {
  std::vector<Json> records;
  std::istringstream lines(out);
  for (std::string line; std::getline(lines, line);) records.push_back(Json::parse(line));
  return records;
}

TempDirectoryTest::TempDirectoryTest() {
  std::string pattern = fs::temp_directory_path() / "xmutest-XXXXXX";
  directory_ = mkdtemp(pattern.data());
  setenv("no_proxy", "127.0.0.1", 1);
}

TempDirectoryTest::~TempDirectoryTest() {
  std::error_code ignored_error;
  fs::remove_all(directory_, ignored_error);
}

fs::path TempDirectoryTest::create_file(const std::string& name, std::string_view content) {
  write_file(get_path(name), content);
  return get_path(name);
}

fs::path TempDirectoryTest::copy_fixture(const std::string& fixture_name, const std::string& name) {
  fs::copy(get_fixture_path(fixture_name), get_path(name), fs::copy_options::recursive);
  return get_path(name);
}

fs::path TempDirectoryTest::make_masked_lm(const std::string& architecture) {
  const fs::path directory = copy_fixture("models/" + architecture, "filler-" + architecture);
  fs::copy(get_fixture_path("fillers/" + architecture), directory,
           fs::copy_options::overwrite_existing | fs::copy_options::recursive);
  return directory;
}

void TempDirectoryTest::edit_json(const std::string& name, const std::function<void(Json&)>& edit) {
  Json json = read_json_object(get_path(name));
  edit(json);
  write_json(get_path(name), json);
}

ProcessResult TempDirectoryTest::run_shell(const std::string& command) {
  create_file(
      ".command",
      fmt::format("xmutest='{}' source='{}'\nfixtures=$source/tests/fixtures sample=$source/data/sample\n"
                  "export HF_HUB_OFFLINE=1 XDG_CACHE_HOME=$PWD/.cache HF_HUB_CACHE=$PWD/.cache OMP_NUM_THREADS=1\n"
                  "unset XMUTEST_API_KEY\n{}\n",
                  PROGRAM, SOURCE_DIRECTORY, command));
  const std::string command_line = fmt::format("cd '{}' && bash .command >.out 2>.err </dev/null", directory_.string());
  const int status =
      std::system(command_line.c_str());  // NOLINT(bugprone-command-processor): tests are shell commands.
  return {.status = WEXITSTATUS(status), .out = read_file(get_path(".out")), .err = read_file(get_path(".err"))};
}

ProcessResult TempDirectoryTest::run_expecting_success(const std::string& arguments) {
  ProcessResult result = run_xmutest(arguments);
  EXPECT_EQ(result.status, 0) << arguments << "\n" << result.err;
  return result;
}

std::string TempDirectoryTest::run_expecting_usage_error(const std::string& arguments) {
  const ProcessResult result = run_xmutest(arguments);
  EXPECT_EQ(result.status, 2) << arguments << "\n" << result.err;
  return result.err;
}

}  // namespace xmutest
