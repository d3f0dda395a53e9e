# What the package tests share. BUILD is Tilery's build folder, and COMPILER its C++ compiler. A test that fails leaves
# its folder, `work`, to be looked at.
cmake_minimum_required(VERSION 3.25)

set(here ${CMAKE_CURRENT_LIST_DIR})
get_filename_component(checkout ${here}/../.. ABSOLUTE)
load_cache(${BUILD} READ_WITH_PREFIX "" TILERY_LLVM_CONFIG TILERY_LIBDEVICE CMAKE_NM CMAKE_READELF)
set(ENV{TILERY_CACHE_MIB} 0)

# Leaves all that the command writes in `output`.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN}\nended with ${status}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect pattern)
  if(NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "`${pattern}` is missing from:\n${output}")
  endif()
endfunction()

function(forbid pattern)
  if(output MATCHES "${pattern}")
    message(FATAL_ERROR "`${CMAKE_MATCH_0}` should not be in:\n${output}")
  endif()
endfunction()

run(mktemp --directory --tmpdir tilery-package-XXXXXX)
string(STRIP "${output}" work)
file(COPY ${here}/user/ ${checkout}/examples/01_vector_add.cpp DESTINATION ${work}/user)

function(configure_user way)
  run(${CMAKE_COMMAND} -S ${work}/user -B ${work}/build -G Ninja -DWAY=${way} -DCMAKE_CXX_COMPILER=${COMPILER} ${ARGN})
endfunction()

function(build_and_run_user)
  run(${CMAKE_COMMAND} --build ${work}/build --target user)
  run(${work}/build/user)
  expect("sums on .* are right")
endfunction()

# On Hopper it must use tensor maps, and on an earlier GPU the other target's code.
function(build_and_run_shipped)
  run(${CMAKE_COMMAND} --build ${work}/build --target shipped)
  run(${CMAKE_READELF} --dynamic ${work}/build/shipped)
  forbid("libtilery\\.so")
  set(simulate ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${BUILD}/simulator TILERY_DEVICE=cuda)
  run(${simulate} ${work}/build/shipped)
  expect("sm_90a, with the facts.*TMA.*sm_90a, assuming no facts.*are right")
  run(${simulate} TILERY_SIMULATOR_CAPABILITY=8.6 ${work}/build/shipped)
  expect("sm_80, with the facts.*sm_80, assuming no facts.*are right")
endfunction()

# Builds Tilery as part of the user's project, and requires that it adds no flag, test or installed file to it.
function(build_as_part way source)
  configure_user(${way} -DTILERY=${source} -DTILERY_LLVM_CONFIG=${TILERY_LLVM_CONFIG}
                 -DTILERY_LIBDEVICE=${TILERY_LIBDEVICE} "-DCMAKE_CXX_COMPILER_LAUNCHER=${here}/reuse-object")
  set(ENV{TILERY_OBJECTS} ${BUILD})
  build_and_run_user()

  run(ninja -C ${work}/build -t commands -s CMakeFiles/user.dir/01_vector_add.cpp.o user)
  forbid(" -(O|W[a-km-z]|f|D)[^ ]*|gc-sections|LLVM")
  run(ninja -C ${work}/build -n all)
  forbid("tilery-opt|tests/|examples/|bench/")
  run(${CMAKE_CTEST_COMMAND} --test-dir ${work}/build --show-only)
  expect("Total Tests: 0")
  run(${CMAKE_COMMAND} --install ${work}/build --prefix ${work}/installed)
  forbid("Installing")
endfunction()
