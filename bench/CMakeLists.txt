find_package(benchmark REQUIRED)

foreach(name launch compile)
  add_executable(tilery_${name}_benchmark ${name}.cpp)
  target_link_libraries(tilery_${name}_benchmark PRIVATE tilery::tilery benchmark::benchmark ${CMAKE_DL_LIBS})
  tilery_bundle(tilery_${name}_benchmark)
endforeach()

add_subdirectory(cpu)

# The library that yardstick/compare.py loads.
find_path(TILERY_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(tilery_bench SHARED yardstick_library.cpp)
target_include_directories(tilery_bench SYSTEM PRIVATE ${TILERY_DLPACK_INCLUDE_DIR})
target_link_libraries(tilery_bench PRIVATE tilery::tilery)
tilery_bundle(tilery_bench)
