# A user's project, which the package tests build outside the checkout. WAY says how it gets Tilery.
cmake_minimum_required(VERSION 3.25)
project(User LANGUAGES CXX)
enable_testing()

function(snapshot result)
  foreach(name CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_CXX_COMPILER_LAUNCHER CMAKE_EXE_LINKER_FLAGS
               CMAKE_CXX_VISIBILITY_PRESET CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_INSTALL_RPATH CPACK_GENERATOR)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

snapshot(before)
if(WAY STREQUAL "find_package")
  find_package(Tilery 0.1 REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${TILERY} tilery)
else()
  include(FetchContent)
  FetchContent_Declare(Tilery GIT_REPOSITORY ${TILERY} GIT_TAG main)
  FetchContent_MakeAvailable(Tilery)
endif()
snapshot(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Tilery changed this project's settings from\n${before}to\n${after}")
endif()

add_executable(user 01_vector_add.cpp)
target_link_libraries(user PRIVATE tilery::tilery)

add_executable(shipped shipped.cpp)
target_link_libraries(shipped PRIVATE tilery::runtime)
tilery_export_kernels(shipped NAME my_kernels SOURCES kernels.cpp TARGETS sm_80 sm_90a)
