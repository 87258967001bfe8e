channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - jq=1.8.2
  - mypy=2.3.0
  - python=3.11
  - ruff=0.16.9
  - shellcheck=0.11.0
