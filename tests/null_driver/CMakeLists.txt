# A libcuda.so.1 that does nothing, against which Tilery's own share of a launch is measured.
add_library(tilery_null_driver SHARED answers.cpp defaults.cpp)
target_include_directories(tilery_null_driver PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(tilery_null_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/null_driver)
