find_package(GTest REQUIRED)

# What tests put before the programs that they start.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
add_compile_definitions(EMULATOR="${emulator}")

add_subdirectory(simulator)
add_subdirectory(null_driver)
add_subdirectory(random)
add_subdirectory(assembly)
add_subdirectory(package)
add_subdirectory(interop)
add_subdirectory(fuzz)

# Plays out, in a process of its own, what a test must see from outside: caches, dumps, exits and forks.
add_executable(tilery_probe probe/probe.cpp probe/counting.cpp probe/life.cpp probe/mocks.cpp probe/runtime.cpp
                            probe/tuning.cpp)
target_include_directories(tilery_probe PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilery_probe PRIVATE tilery::tilery Threads::Threads ${CMAKE_DL_LIBS})

# Whatever uses only the public API. One test body runs on every back end.
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     support/*.cpp runtime/*.cpp jit/*.cpp language/*.cpp derivatives/*.cpp ops/*.cpp)
list(FILTER api_sources EXCLUDE REGEX /internal/)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(OUTPUT manual.cpp tutorial.cpp DEPENDS docs/extract.cmake ${pages}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/docs/extract.cmake)
add_executable(tilery_tests ${api_sources} manual.cpp tutorial.cpp)
target_include_directories(tilery_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilery_tests PRIVATE tilery::tilery GTest::gtest nlohmann_json::nlohmann_json ${TILERY_ZLIB}
                                           Threads::Threads ${CMAKE_DL_LIBS})
# Kernels are traced, not run, by this code, and optimising it would double the time of a build.
target_compile_options(tilery_tests PRIVATE -O0)
tilery_compile_together(tilery_tests)
set_target_properties(tilery_tests PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS api_sources)
  string(REGEX REPLACE /.* "" folder ${source})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
set_source_files_properties(jit/cache/processes.cpp PROPERTIES
  COMPILE_DEFINITIONS OTHER_LLVM="${llvm_library_dir}/libLLVM.so")
add_dependencies(tilery_tests tilery_probe tilery_simulator tilery_null_driver)
file(GLOB fixtures CONFIGURE_DEPENDS fixtures/*)
set_source_files_properties(jit/fixtures.cpp PROPERTIES
  COMPILE_DEFINITIONS FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures" OBJECT_DEPENDS "${fixtures}")
tilery_bundle(tilery_tests tilery_probe tilery_simulator tilery_null_driver)

# Stands in for a profiler, and prints the ranges that it is given.
if(TILERY_NVTX_INCLUDE_DIR)
  add_library(tilery_nvtx_listener MODULE probe/nvtx_listener.cpp)
  target_include_directories(tilery_nvtx_listener SYSTEM PRIVATE ${TILERY_NVTX_INCLUDE_DIR})
  add_dependencies(tilery_tests tilery_nvtx_listener)
endif()

add_test(NAME cpu COMMAND tilery_tests)
add_test(NAME simulator COMMAND tilery_tests)
add_test(NAME gpu COMMAND tilery_tests)
set_tests_properties(cpu PROPERTIES ENVIRONMENT "TILERY_DEVICE=cpu;CUDA_VISIBLE_DEVICES=")
set_tests_properties(simulator PROPERTIES
  ENVIRONMENT "TILERY_DEVICE=cuda;TILERY_SIMULATOR_DEVICES=2;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/simulator")
# As under WSL and on Jetson. Only the host's side differs, so the tests of kernels are left out.
set(host_suites Autotune Copy Graph Kernel Launch Lifetimes Manual Order Owners DryRun Pinned Replay Reports RuntimeProcess
                Sequences TwoGpus Vector)
list(JOIN host_suites ".*:" host_filter)
add_test(NAME simulator_without_concurrent_access COMMAND tilery_tests --gtest_filter=${host_filter}.*)
set_tests_properties(simulator_without_concurrent_access PROPERTIES ENVIRONMENT
  "TILERY_DEVICE=cuda;TILERY_SIMULATOR_DEVICES=2;TILERY_SIMULATOR_CONCURRENT_MANAGED_ACCESS=0;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/simulator")
set_tests_properties(gpu PROPERTIES ENVIRONMENT TILERY_DEVICE=cuda SKIP_RETURN_CODE 77)

# The compiler's parts, linked directly.
file(GLOB_RECURSE internal_sources CONFIGURE_DEPENDS ir/*.cpp codegen/*.cpp jit/internal/*.cpp)
add_executable(tilery_internal_tests ${internal_sources})
target_link_libraries(tilery_internal_tests PRIVATE tilery_jit GTest::gtest_main)
target_compile_options(tilery_internal_tests PRIVATE -O0)
tilery_compile_together(tilery_internal_tests)
add_test(NAME internal COMMAND tilery_internal_tests)

# Passes on IR text. Each file says how it is run.
find_program(TILERY_FILECHECK FileCheck HINTS ${llvm_library_dir}/../bin ${llvm_library_dir}/../libexec/llvm REQUIRED)
cmake_path(GET TILERY_FILECHECK PARENT_PATH filecheck_dir)
function(tilery_ir_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ir ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${filecheck_dir};PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
endfunction()
file(GLOB_RECURSE ir_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.ir)
foreach(file IN LISTS ir_tests)
  tilery_ir_test(${file} ${CMAKE_CURRENT_SOURCE_DIR}/support/check-ir ${CMAKE_CURRENT_SOURCE_DIR}/${file})
endforeach()
tilery_ir_test(each_pass_is_needed ${CMAKE_CURRENT_SOURCE_DIR}/codegen/gpu/each-pass-is-needed)

find_path(TILERY_CUDA_INCLUDE_DIR cuda.h HINTS ${TILERY_CUDA_HINTS} PATH_SUFFIXES include)
if(TILERY_CUDA_INCLUDE_DIR)
  target_sources(tilery_internal_tests PRIVATE runtime/internal/cuda_api.cpp)
  target_include_directories(tilery_internal_tests SYSTEM PRIVATE ${TILERY_CUDA_INCLUDE_DIR})
endif()

find_program(TILERY_GXX g++)
find_program(TILERY_CLANGXX NAMES clang++-22 clang++ HINTS ${PROJECT_SOURCE_DIR}/.deps/llvm/bin)
foreach(compiler GXX CLANGXX)
  foreach(name mistakes wrong_arguments)
    if(TILERY_${compiler})
      string(TOLOWER ${name}_${compiler} test)
      add_test(NAME ${test}
               COMMAND ${CMAKE_COMMAND} -DCOMPILER=${TILERY_${compiler}} -DHANA=${TILERY_HANA_INCLUDE_DIR}
                       -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/${name}.cpp
                       -P ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.cmake)
    endif()
  endforeach()
endforeach()
