# What a wheel needs besides the ordinary installation, so that it runs, and builds extensions, on a bare system.

install(TARGETS tilery_python DESTINATION .)
install(FILES TileryPythonConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/TileryPython)
install(DIRECTORY ${TILERY_HANA_INCLUDE_DIR}/boost/hana DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/boost)

# A wheel has no links, and would hold a copy for each of a library's names.
set_target_properties(tilery tilery_runtime_library PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})

install(CODE "set(destination \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}\")")
install(CODE [[
  # These are the ones that manylinux lets a wheel take from the system.
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:tilery> RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^(ld-linux-.*|lib(c|m|dl|rt|pthread|stdc\\+\\+|gcc_s|z))\\.so")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} library)
    file(COPY_FILE ${library} ${destination}/${name})
  endforeach()
]])
