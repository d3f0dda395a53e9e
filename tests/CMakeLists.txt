find_package(GTest REQUIRED)

add_subdirectory(simulator)
add_subdirectory(null_driver)
add_subdirectory(random)

# Plays out, in a process of its own, what a test must see from outside: caches, dumps, exits and forks.
add_executable(tilery_probe probe/probe.cpp probe/counting.cpp)
target_include_directories(tilery_probe PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilery_probe PRIVATE tilery::tilery Threads::Threads ${CMAKE_DL_LIBS})

# Whatever uses only the public API. One test body runs on every back end.
file(GLOB api_sources CONFIGURE_DEPENDS support/*.cpp runtime/*.cpp jit/*.cpp language/*.cpp ops/*.cpp)
add_executable(tilery_tests ${api_sources})
target_include_directories(tilery_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilery_tests PRIVATE tilery::tilery GTest::gtest Threads::Threads ${CMAKE_DL_LIBS})
# Kernels are traced, not run, by this code, and optimising it would double the time of a build.
target_compile_options(tilery_tests PRIVATE -O0)
set_source_files_properties(jit/processes.cpp PROPERTIES COMPILE_DEFINITIONS OTHER_LLVM="${llvm_library_dir}/libLLVM.so")
add_dependencies(tilery_tests tilery_probe tilery_simulator tilery_null_driver)
tilery_bundle(tilery_tests tilery_probe tilery_simulator tilery_null_driver)

add_test(NAME cpu COMMAND tilery_tests)
add_test(NAME simulator COMMAND tilery_tests)
add_test(NAME gpu COMMAND tilery_tests)
set_tests_properties(cpu PROPERTIES ENVIRONMENT "TILERY_DEVICE=cpu;CUDA_VISIBLE_DEVICES=")
set_tests_properties(simulator PROPERTIES
  ENVIRONMENT "TILERY_DEVICE=cuda;TILERY_SIMULATOR_DEVICES=2;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/simulator")
set_tests_properties(gpu PROPERTIES ENVIRONMENT TILERY_DEVICE=cuda SKIP_RETURN_CODE 77)

# The compiler's parts, linked directly.
file(GLOB_RECURSE internal_sources CONFIGURE_DEPENDS ir/*.cpp codegen/*.cpp)
if(internal_sources)
add_executable(tilery_internal_tests ${internal_sources})
target_link_libraries(tilery_internal_tests PRIVATE tilery_jit GTest::gtest_main)
add_test(NAME internal COMMAND tilery_internal_tests)
endif()
