# Each example checks its own result, so each is a test too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tilery::tilery)
  tilery_bundle(${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TILERY_CACHE_MIB=0)
endforeach()

add_subdirectory(interop)
