#include "support/server.h"
#include "support/support.h"
#include "xmutest/util/hash.h"

namespace xmutest {
namespace {

/// Runs the functions of scripts/common.sh on a PATH with no installer, against a release served on loopback.
class SetupScriptTest : public TempDirectoryTest {
 protected:
  ProcessResult ensure_environment() {
    return run_shell(
        "mkdir -p bin; for tool in bash cat chmod curl dirname mkdir mv readlink rm sha256sum uname; do\n"
        "ln -sf \"$(command -v $tool)\" bin/; done\n"
        "export PATH=$PWD/bin XMUTEST_ENVIRONMENTS=$PWD/envs XMUTEST_MICROMAMBA_RELEASE=" +
        release_server.url() +
        "\nset -euo pipefail; source \"$source/scripts/common.sh\"; ensure_environment build environment.yml");
  }

  std::string installer_script = "#!/bin/bash\necho \"${0##*/} $*\" >> calls; mkdir -p envs/build\n";
  std::string checksum = compute_sha256(installer_script);
  fs::path environment = create_file("environment.yml", "first");
  LoopbackServer release_server{[this](const LoopbackServer::Request& request) -> LoopbackServer::Response {
    if (request.path == "/micromamba-linux-64") return {.body = installer_script};
    return {.status = request.path == "/micromamba-linux-64.sha256" ? 200 : 404, .body = checksum};
  }};
};

TEST_F(SetupScriptTest, InstallsMicromambaAndRecreatesEnvironmentOnlyOnChange) {
  ASSERT_EQ(ensure_environment().status, 0);
  const std::string recorded_call = read_file(get_path("calls"));
  EXPECT_THAT(recorded_call, HasSubstr("micromamba create"));
  EXPECT_THAT(ensure_environment().err, IsEmpty());
  EXPECT_EQ(read_file(get_path("calls")), recorded_call);
  create_file("environment.yml", "second");
  EXPECT_THAT(ensure_environment().err, Not(HasSubstr("downloading")));
  EXPECT_EQ(read_file(get_path("calls")), recorded_call + recorded_call);
}

TEST_F(SetupScriptTest, RejectsDownloadWithWrongChecksum) {
  checksum = compute_sha256("something else");
  const ProcessResult result = ensure_environment();
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("checksum"));
  EXPECT_FALSE(fs::exists(get_path("calls")));
  EXPECT_TRUE(fs::is_empty(get_path("envs")));
}

TEST_F(SetupScriptTest, UsesInstallerOnPath) {
  fs::permissions(create_file("bin/conda", installer_script), fs::perms::owner_all);
  ASSERT_EQ(ensure_environment().status, 0);
  EXPECT_THAT(read_file(get_path("calls")), HasSubstr("conda env create"));
}

TEST_F(SetupScriptTest, SelectsCudaBuildIfNvidiaDriverIsPresent) {
  const auto get_requirements = [&](const std::string& driver_script, const std::string& cuda_override) {
    fs::permissions(create_file("bin/nvidia-smi", "#!/bin/sh\n" + driver_script), fs::perms::owner_all);
    return run_shell("PATH=$PWD/bin:$PATH; source \"$source/scripts/common.sh\"; XMUTEST_CUDA=" + cuda_override +
                     " print_build_requirements")
        .out;
  };
  EXPECT_THAT(get_requirements("exit 0", ""), HasSubstr("=cuda"));
  EXPECT_THAT(get_requirements("exit 9", ""), HasSubstr("=cpu_mkl"));
  EXPECT_THAT(get_requirements("exit 0", "0"), HasSubstr("=cpu_mkl"));
}

/// Nodes with different GPUs that share a checkout. The installer copies its requirements into the new prefix.
class SharedCheckoutTest : public TempDirectoryTest {
 protected:
  SharedCheckoutTest() {
    const auto write_script = [&](const std::string& name, const std::string& body) {
      fs::permissions(create_file("bin/" + name, "#!/bin/bash\n" + body), fs::perms::owner_all);
    };
    write_script(
        "micromamba",
        "echo \"$3\" >> calls; mkdir -p \"$3\"; [[ -z $FAILURE ]] || eval \"$FAILURE\"; cp \"$5\" \"$3/installed\"");
    write_script("nvidia-smi", "[[ -n $CAPABILITIES ]] && printf '%s\\n' $CAPABILITIES");
    run_shell("cp -r \"$source/scripts\" \"$source/environment.yml\" .");
  }

  /// Returns the selected environment and build directory, or nothing on failure.
  std::string set_up_node(const std::string& variables) {
    return run_shell("unset XMUTEST_CUDA XMUTEST_ENVIRONMENTS; export PATH=$PWD/bin:$PATH " + variables +
                     "\nset -euo pipefail; source scripts/common.sh; enter_build_environment\n"
                     "echo -n \"${build_environment#\"$root\"/} ${build_directory#\"$root\"/}\"")
        .out;
  }
  std::string read_requirements(const std::string& name) { return read_file(get_path(".env/" + name + "/installed")); }
  size_t count_installations() { return static_cast<size_t>(std::ranges::count(read_file(get_path("calls")), '\n')); }
};

TEST_F(SharedCheckoutTest, CpuAndCudaEnvironmentsCoexist) {
  EXPECT_EQ(set_up_node(""), ".env/build build");
  EXPECT_EQ(set_up_node("CAPABILITIES=9.0 FAILURE='exit 1'"), "");
  EXPECT_THAT(read_requirements("build"), HasSubstr("=cpu_mkl"));
  EXPECT_EQ(set_up_node("CAPABILITIES=9.0"), ".env/build-cuda build/cuda");
  EXPECT_EQ(set_up_node(""), ".env/build build");
  EXPECT_EQ(set_up_node("CAPABILITIES=9.0"), ".env/build-cuda build/cuda");
  EXPECT_EQ(count_installations(), 3U);
}

TEST_F(SharedCheckoutTest, FirstCudaEnvironmentKeepsItsPaths) {
  EXPECT_EQ(set_up_node("CAPABILITIES=8.0"), ".env/build build");
  EXPECT_EQ(set_up_node(""), ".env/build-cpu build/cpu");
  EXPECT_THAT(read_requirements("build"), HasSubstr("=cuda*_mkl"));
  EXPECT_EQ(set_up_node("CAPABILITIES=8.0"), ".env/build build");
  EXPECT_EQ(count_installations(), 2U);
}

TEST_F(SharedCheckoutTest, LowestComputeCapabilitySelectsCudaBuild) {
  for (const auto& [capabilities, expected_build_string] : {std::pair{"7.0", "=cuda12*_mkl"},
                                                            {"6.0", "=cuda12*_mkl"},
                                                            {"'12.0 7.0'", "=cuda12*_mkl"},
                                                            {"'[N/A]'", "=cuda12*_mkl"},
                                                            {"7.5", "=cuda*_mkl"},
                                                            {"10.0", "=cuda*_mkl"}}) {
    fs::remove_all(get_path(".env"));
    set_up_node(std::string("CAPABILITIES=") + capabilities);
    EXPECT_THAT(read_requirements("build"), HasSubstr(expected_build_string)) << capabilities;
  }
}

TEST_F(SharedCheckoutTest, LoginNodeCudaEnvironmentSupportsEveryGpu) {
  for (const char* variables : {"XMUTEST_CUDA=1", "CAPABILITIES=7.0", "CAPABILITIES=9.0"})
    EXPECT_EQ(set_up_node(variables), ".env/build build") << variables;
  EXPECT_EQ(count_installations(), 1U);
}

TEST_F(SharedCheckoutTest, KeepsOldEnvironmentAfterFailedOrKilledUpgrade) {
  set_up_node("");
  const std::string old_requirements = read_requirements("build");
  create_file("environment.yml", old_requirements + "  - zlib\n");
  EXPECT_EQ(set_up_node("FAILURE='exit 1'"), "");
  EXPECT_EQ(read_requirements("build"), old_requirements);

  EXPECT_EQ(set_up_node("FAILURE='kill -KILL $PPID; exit'"), "");
  create_file("environment.yml", old_requirements);
  EXPECT_EQ(set_up_node("FAILURE='exit 1'"), ".env/build build");
  EXPECT_EQ(read_requirements("build"), old_requirements);

  create_file("environment.yml", old_requirements + "  - zlib\n");
  EXPECT_EQ(set_up_node(""), ".env/build build");
  EXPECT_THAT(read_requirements("build"), HasSubstr("zlib"));
  EXPECT_FALSE(fs::exists(get_path(".env/build.previous")));
}

}  // namespace
}  // namespace xmutest
