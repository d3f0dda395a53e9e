# Each test builds and runs a user's program outside the checkout. They hold for the libraries as they are shipped, and
# so not under a sanitizer.
find_program(TILERY_PKG_CONFIG pkg-config)
find_program(TILERY_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(TILERY_FILE file)
find_program(TILERY_GIT git)

# tilery_package_test(NAME [NEEDED_PROGRAM...]) runs NAME.cmake.
function(tilery_package_test name)
  add_test(NAME package_${name}
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCOMPILER=${CMAKE_CXX_COMPILER}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cmake)
  foreach(needed TILERY_INSTALL ${ARGN})
    if(NOT ${needed} OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
      set_tests_properties(package_${name} PROPERTIES DISABLED ON)
    endif()
  endforeach()
endfunction()

tilery_package_test(archive)
tilery_package_test(debian TILERY_PKG_CONFIG TILERY_DPKG_SHLIBDEPS TILERY_FILE)
tilery_package_test(subdirectory)
tilery_package_test(fetch TILERY_GIT)

# For a real GPU.
add_executable(tilery_shipped EXCLUDE_FROM_ALL user/shipped.cpp)
target_link_libraries(tilery_shipped PRIVATE tilery::runtime)
tilery_export_kernels(tilery_shipped NAME my_kernels SOURCES user/kernels.cpp)
tilery_bundle(tilery_shipped)
