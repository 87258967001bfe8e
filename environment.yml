# Everything that the build and the tests need, compiler included. scripts/setup installs it in .env/.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ccache=4.14
  - cli11=2.7.2
  - cmake=4.4.4
  - cpp-httplib=0.43.2
  - eigen=5.0.1
  - fmt=12.1.0 # the latest that LibTorch and spdlog accept
  - gtest=1.18.0
  - gxx=16.2.0
  - icu=78.3
  - libcurl=8.23.0
  - libparquet=25.0.0
  - libsentencepiece=0.2.1
  - libtorch=2.14.1=cpu_mkl*
  - libzip=1.12.1
  - ninja=1.13.2
  - nlohmann_json=3.12.0
  - openssl=3.6.5 # the latest that libzip accepts
  - pkg-config=0.29.2
  - pugixml=1.15
  - spdlog=1.17.0
  - xxhash=0.8.3
