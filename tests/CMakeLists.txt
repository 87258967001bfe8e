find_package(GTest REQUIRED)
find_package(httplib REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_support PRIVATE SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}" PROGRAM="$<TARGET_FILE:xmutest>")
target_link_libraries(test_support PUBLIC xmutest_util GTest::gmock_main PRIVATE httplib::httplib)

# One executable for each folder.
function(add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE test_support ${ARGN})
  target_compile_options(${folder}_tests PRIVATE -O0)
  # The tests expect the CPU's results, to the bit. check_core is for a GPU.
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300 ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
endfunction()

add_tests(unit xmutest_registry xmutest_models xmutest_explain xmutest_llm xmutest_report xmutest_rewrite xmutest_tokenizers xmutest_hub pugixml::pugixml)
add_tests(neural xmutest_neural xmutest_torch)
add_tests(command xmutest_hub xmutest_data pugixml::pugixml)
target_precompile_headers(neural_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/runtime/torch.h <gmock/gmock.h>)
target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <fmt/format.h>)
target_precompile_headers(command_tests PRIVATE <gmock/gmock.h> <nlohmann/json.hpp> <fmt/format.h>)
# Preloaded into the program, to kill it or fill its disk at a chosen file operation.
add_library(fault_injector MODULE preload/fault_injector.cpp)
target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(command_tests xmutest fault_injector)
add_test(NAME Core.StockOperatorsAgreeWithTheKernels COMMAND check_core cpu 0)
