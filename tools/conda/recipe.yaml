# scripts/package builds this. It is for the CPU, since conda-forge has no CUDA build of this LibTorch.
context:
  version: 0.4.0

package:
  name: xmutest
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  script:
    - unset CXXFLAGS
    - cmake -S . -B build -G Ninja -DXMUTEST_TESTS=OFF -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX"
    - cmake --build build --parallel "$CPU_COUNT" --target install

requirements:
  build:
    - cmake 4.4.*
    - gxx_linux-64 16.*
    - ninja
    - pkg-config
  host:
    - cli11 2.7.*
    - eigen 5.0.*
    - fmt 12.1.*
    - icu 78.*
    - libarrow 25.0.*
    - libcurl 8.*
    - libparquet 25.0.*
    - libsentencepiece 0.2.1.*
    - libtorch 2.14.* cpu_mkl*
    - libzip 1.12.*
    - llvm-openmp
    - nlohmann_json 3.12.*
    - openssl 3.*
    - pugixml 1.15.*
    - spdlog 1.17.*
    - xxhash 0.8.*
  run:
    - libsentencepiece 0.2.1.*

tests:
  - script:
      - xmutest --version
      - xmutest demo

about:
  summary: Explainable hate-speech detection in Hindi, Telugu, English and other languages
  license: MIT
  license_file: LICENSE
