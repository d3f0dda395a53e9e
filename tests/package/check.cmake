# Installs the build in BUILD, moves the installation, and builds and runs the first example against it with COMPILER.

set(work ${BUILD}/tests/package)
file(REMOVE_RECURSE ${work})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/CMakeLists.txt ${CMAKE_CURRENT_LIST_DIR}/../../examples/01_vector_add.cpp
     DESTINATION ${work}/source)

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/installed)
file(RENAME ${work}/installed ${work}/moved)
run(${CMAKE_COMMAND} -S ${work}/source -B ${work}/build -G Ninja -DCMAKE_PREFIX_PATH=${work}/moved
    -DCMAKE_CXX_COMPILER=${COMPILER} "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror")
run(${CMAKE_COMMAND} --build ${work}/build)
run(${CMAKE_COMMAND} -E env TILERY_CACHE_MIB=0 ${work}/build/user)

file(GLOB_RECURSE libraries ${work}/moved/libtilery*.so)
foreach(library IN LISTS libraries)
  run(${NM} --dynamic --defined-only ${library})
  string(REGEX REPLACE "[^\n]*6tilery[^\n]*\n" "" foreign "${output}")
  if(foreign)
    message(FATAL_ERROR "${library} exports names that are not Tilery's:\n${foreign}")
  endif()
endforeach()
file(REMOVE_RECURSE ${work})
