find_package(GTest REQUIRED)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulator/CMakeLists.txt)
  add_subdirectory(simulator)
endif()

# The compiler's parts, linked directly.
file(GLOB_RECURSE internal_sources CONFIGURE_DEPENDS ir/*.cpp codegen/*.cpp)
if(internal_sources)
  add_executable(tilery_internal_tests ${internal_sources})
  target_link_libraries(tilery_internal_tests PRIVATE GTest::gtest_main)
  foreach(component ir frontend gpu cpu)
    target_link_libraries(tilery_internal_tests PRIVATE $<TARGET_NAME_IF_EXISTS:tilery_${component}>)
  endforeach()
  add_test(NAME internal COMMAND tilery_internal_tests)
endif()
