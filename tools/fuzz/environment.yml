# Clang with libFuzzer and the sanitizers. The libraries come from the build's environment.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
