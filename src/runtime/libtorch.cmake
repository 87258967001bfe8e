# LibTorch, the library of the neural core, and the program that checks it. Both are C++20, for older compilers.

# LibTorch's own CMake package would ask for the CUDA toolkit, and nothing here is compiled for CUDA.
find_package(OpenMP REQUIRED)
find_path(torch_headers torch/csrc/autograd/autograd.h REQUIRED)
find_library(torch_library torch REQUIRED)
cmake_path(GET torch_library PARENT_PATH torch_library_directory)

# Every file that includes LibTorch shares these flags and one precompiled header. Nothing calls libtorch itself, but it
# loads the CUDA library where there is one.
add_library(xmutest_torch INTERFACE)
target_include_directories(xmutest_torch SYSTEM INTERFACE ${torch_headers} ${torch_headers}/torch/csrc/api/include)
target_link_libraries(xmutest_torch INTERFACE -Wl,--no-as-needed ${torch_library}
                                              ${torch_library_directory}/libtorch_cpu.so
                                              ${torch_library_directory}/libc10.so OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_options(xmutest_torch INTERFACE -fno-math-errno -fno-trapping-math -ffp-contract=fast
                                              -fno-semantic-interposition)

add_module(neural_core SOURCES ${neural_core_sources} LIBRARIES xmutest_torch)
set_target_properties(xmutest_neural_core PROPERTIES CXX_STANDARD 20)
target_precompile_headers(xmutest_neural_core PRIVATE src/runtime/torch.h)
target_compile_options(xmutest_neural_core PRIVATE $<$<CONFIG:Release>:-O3>)

if(XMUTEST_TESTS OR XMUTEST_CORE_ONLY)
  add_executable(check_core tools/check_core/main.cpp)
  set_target_properties(check_core PROPERTIES CXX_STANDARD 20)
  target_include_directories(check_core PRIVATE src)
  target_link_libraries(check_core PRIVATE xmutest_neural_core xmutest_torch)
endif()
