# What scripts/package needs.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - patchelf
  - rattler-build
