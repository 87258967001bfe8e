#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "xmutest/util/files.h"
#include "xmutest/util/json.h"

namespace xmutest {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pointwise;

fs::path get_source_path(const std::string& relative_path);
fs::path get_fixture_path(const std::string& relative_path);

/// Returns the message of the UserError that `action` throws, or "no error".
std::string catch_user_error(const std::function<void()>& action);

struct ProcessResult {
  int status = 0;
  std::string out;
  std::string err;

  [[nodiscard]] std::vector<Json> parse_json_lines() const;
};

/// A fixture with a temporary directory, which the destructor deletes.
class TempDirectoryTest : public testing::Test {
 protected:
  TempDirectoryTest();
  ~TempDirectoryTest() override;

  [[nodiscard]] fs::path get_path(const std::string& name) const { return directory_ / name; }
  fs::path create_file(const std::string& name, std::string_view content);
  /// Copies the fixture directory `fixture_name` to `name` in the temporary directory.
  fs::path copy_fixture(const std::string& fixture_name, const std::string& name);
  /// Writes a tiny masked language model of `architecture` to `filler-ARCHITECTURE`.
  fs::path make_masked_lm(const std::string& architecture);
  void edit_json(const std::string& name, const std::function<void(Json&)>& edit);

  /// Runs `command` with bash in the temporary directory, with HF_HUB_OFFLINE=1. `$xmutest` is the program, `$source`
  /// the source tree, `$fixtures` tests/fixtures and `$sample` data/sample.
  ProcessResult run_shell(const std::string& command);
  ProcessResult run_xmutest(const std::string& arguments) { return run_shell("\"$xmutest\" " + arguments); }
  /// Runs the program, and expects exit status 0.
  ProcessResult run_expecting_success(const std::string& arguments);
  /// Runs the program, expects exit status 2, and returns its standard error.
  std::string run_expecting_usage_error(const std::string& arguments);

 private:
  fs::path directory_;
};

}  // namespace xmutest
