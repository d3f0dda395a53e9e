include(${CMAKE_CURRENT_LIST_DIR}/common.cmake)

build_as_part(add_subdirectory ${checkout})
file(REMOVE_RECURSE ${work})
