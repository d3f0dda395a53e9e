# Provides tilery::tilery, tilery::runtime, which has no compiler, and tilery_export_kernels().

find_path(TILERY_HANA_INCLUDE_DIR boost/hana/version.hpp)
if(NOT TILERY_HANA_INCLUDE_DIR)
  set(Tilery_FOUND FALSE)
  set(Tilery_NOT_FOUND_MESSAGE "Tilery's headers need Boost.Hana. Install Boost's headers (libboost-dev).")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/TileryTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TileryExport.cmake)
set_property(TARGET tilery::tilery tilery::runtime APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES
             ${TILERY_HANA_INCLUDE_DIR})
