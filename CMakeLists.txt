# check_core builds with the older tools that a GPU machine without package access may have.
if(XMUTEST_CORE_ONLY)
  cmake_minimum_required(VERSION 3.24...4.4)
else()
  cmake_minimum_required(VERSION 4.4)
endif()
project(xmutest VERSION 0.4.0 LANGUAGES CXX)

option(XMUTEST_TESTS "Build the tests" ON)
option(XMUTEST_CORE_ONLY "Build only check_core, which needs nothing but LibTorch" OFF)
option(XMUTEST_FUZZ "Build only the fuzzer, which needs Clang" OFF)

if(NOT XMUTEST_CORE_ONLY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "xmutest needs GCC 16 or later, and this is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Name one with -DCMAKE_CXX_COMPILER, or build with scripts/setup, which installs it.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# Only the kernels and two files that scan bytes gain from -O3, and it slows every other file's build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)

# The sources that include LibTorch. The core ones need nothing else, and so build where only PyTorch is installed.
file(GLOB neural_core_sources CONFIGURE_DEPENDS
     src/runtime/*.cpp src/ops/*.cpp src/layers/*.cpp src/training/adamw.cpp src/training/gradients.cpp
     src/models/encoder/encoder.cpp src/models/encoder/frozen_encoder.cpp src/models/encoder/integrated_gradients.cpp
     src/models/encoder/losses.cpp src/models/encoder/masked_lm_head.cpp src/models/encoder/token_outputs.cpp
     src/models/llama/causal_batch.cpp src/models/llama/llama.cpp src/models/rnn/rnn.cpp)
file(GLOB neural_sources CONFIGURE_DEPENDS
     src/inference/backend_setup.cpp src/inference/neural_*.cpp src/inference/*_weights.cpp src/training/checkpoint.cpp
     src/training/trainer.cpp src/models/*.cpp src/models/encoder/*.cpp src/models/llama/*.cpp src/models/rnn/*.cpp)
list(REMOVE_ITEM neural_sources ${neural_core_sources})

# A static library of the given SOURCES, or else of those in src/NAME that are not part of a plugin.
function(add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LIBRARIES")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS src/${name}/*.cpp)
    list(REMOVE_ITEM arg_SOURCES ${neural_core_sources} ${neural_sources} ${PROJECT_SOURCE_DIR}/src/io/parquet/rows.cpp)
  endif()
  add_library(xmutest_${name} STATIC ${arg_SOURCES})
  target_include_directories(xmutest_${name} PUBLIC include PRIVATE src)
  list(TRANSFORM arg_USES PREPEND xmutest_)
  target_link_libraries(xmutest_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
endfunction()

if(XMUTEST_FUZZ)
  add_compile_options(-O1 -g1 -w -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
else()
  include(src/runtime/libtorch.cmake)
endif()
if(XMUTEST_CORE_ONLY)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc i18n)
find_package(nlohmann_json 3.12 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Parquet REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(sentencepiece_library sentencepiece REQUIRED)

add_module(util LIBRARIES spdlog::spdlog OpenSSL::Crypto PkgConfig::xxhash ${CMAKE_DL_LIBS})
set_source_files_properties(src/util/version.cpp PROPERTIES COMPILE_DEFINITIONS VERSION="${PROJECT_VERSION}")
target_link_libraries(xmutest_util PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
add_module(text USES util LIBRARIES ICU::uc)
set_source_files_properties(src/text/words.cpp src/io/zip_package.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
add_module(net USES util LIBRARIES CURL::libcurl)
add_module(metrics USES util)
add_module(io USES text LIBRARIES PkgConfig::libzip pugixml::pugixml)
add_module(tokenizers USES text LIBRARIES ICU::uc ICU::i18n OpenSSL::Crypto ${sentencepiece_library})
add_module(hub USES net text LIBRARIES PkgConfig::libzip)
add_module(data USES io metrics LIBRARIES ICU::uc)

file(GLOB resources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} configs/*.json configs/data/*.json configs/llm/*
     configs/suites/*.json data/sample/*.csv src/report/page/*)
add_custom_command(
  OUTPUT resources.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${resources}" -DOUTPUT=${PROJECT_BINARY_DIR}/resources.cpp -P src/util/resources.cmake
  DEPENDS ${resources} src/util/resources.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
target_sources(xmutest_util PRIVATE ${PROJECT_BINARY_DIR}/resources.cpp)

add_library(fuzz_targets OBJECT tools/fuzz/fuzz.cpp)
target_include_directories(fuzz_targets PRIVATE src)
target_link_libraries(fuzz_targets PUBLIC xmutest_data xmutest_hub pugixml::pugixml)
if(XMUTEST_FUZZ)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_targets -fsanitize=fuzzer,address,undefined)
  return()
endif()

add_module(inference USES data hub)
add_module(training USES inference)
add_module(neural SOURCES ${neural_sources} USES training tokenizers neural_core LIBRARIES xmutest_torch)
add_module(models USES training)
add_module(explain USES inference LIBRARIES Eigen3::Eigen)
add_module(report USES inference)
add_module(llm USES data net)
add_module(rewrite USES inference)
add_module(registry USES models tokenizers explain)
add_module(evaluation USES registry explain report)
add_module(recipes USES evaluation)
add_module(commands USES recipes llm rewrite)
add_module(experiments USES commands)

# Parsing these headers takes longer than compiling most source files.
target_precompile_headers(xmutest_data PRIVATE <algorithm> <filesystem> <functional> <map> <ranges> <set>
                          <fmt/ranges.h> <nlohmann/json.hpp>)
foreach(module IN ITEMS inference training models report llm rewrite registry evaluation recipes commands experiments)
  target_precompile_headers(xmutest_${module} REUSE_FROM xmutest_data)
endforeach()

# The plugins are loaded on demand, from the folder that programs get as their run-time search path.
add_library(xmutest_neural_plugin MODULE $<TARGET_OBJECTS:xmutest_neural> $<TARGET_OBJECTS:xmutest_neural_core>)
target_link_libraries(xmutest_neural_plugin PRIVATE xmutest_torch fmt::fmt)
set_target_properties(xmutest_neural_plugin PROPERTIES OUTPUT_NAME xmutest_neural)
set_target_properties(xmutest_neural xmutest_neural_core PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(xmutest_parquet MODULE src/io/parquet/rows.cpp)
target_link_libraries(xmutest_parquet PRIVATE Parquet::parquet_shared nlohmann_json::nlohmann_json)
add_dependencies(xmutest_io xmutest_parquet)
list(APPEND CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR})

target_precompile_headers(xmutest_neural PRIVATE src/runtime/torch.h)

file(GLOB tool_sources CONFIGURE_DEPENDS tools/xmutest/*.cpp)
add_executable(xmutest ${tool_sources})
target_link_libraries(xmutest PRIVATE xmutest_experiments CLI11::CLI11)
# The neural plugin finds the modules below it in the program.
set(below_neural util text net metrics io tokenizers hub data inference training)
list(JOIN below_neural ",xmutest_" below_neural)
set_target_properties(xmutest PROPERTIES ENABLE_EXPORTS ON LINK_LIBRARY_OVERRIDE "WHOLE_ARCHIVE,xmutest_${below_neural}")
add_dependencies(xmutest xmutest_neural_plugin)

# With one search path for both places, CMake need not pad the built one with empty entries, which mean "here".
set_target_properties(xmutest PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib/xmutest")
set_target_properties(xmutest xmutest_neural_plugin xmutest_parquet PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                                                               BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS xmutest DESTINATION bin)
install(TARGETS xmutest_neural_plugin xmutest_parquet DESTINATION lib/xmutest)
install(FILES README.md LICENSE CITATION.cff DESTINATION share/doc/xmutest)
install(DIRECTORY docs DESTINATION share/doc/xmutest)
add_custom_command(
  TARGET xmutest POST_BUILD
  COMMAND xmutest --completion bash > xmutest.bash
  COMMAND xmutest --completion fish > xmutest.fish)
install(FILES ${PROJECT_BINARY_DIR}/xmutest.bash DESTINATION share/bash-completion/completions RENAME xmutest)
install(FILES ${PROJECT_BINARY_DIR}/xmutest.fish DESTINATION share/fish/vendor_completions.d)

if(XMUTEST_TESTS)
  add_executable(print_tokens tools/parity/print_tokens.cpp)
  target_link_libraries(print_tokens PRIVATE xmutest_tokenizers xmutest_data)
  add_executable(print_fills tools/parity/print_fills.cpp)
  target_link_libraries(print_fills PRIVATE xmutest_neural)
  enable_testing()
  add_subdirectory(tests)
endif()
