# For packages that extend Python with Tilery's kernels. The `tilery` package puts this on scikit-build-core's path.
#
# tilery_add_python_module(NAME argument...) is nanobind_add_module, with Tilery. The module finds the library in the
# `tilery` package if it is installed at most one folder deep beside it, or if `tilery` is imported first.

include(CMakeFindDependencyMacro)
find_dependency(Python 3.10 COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
find_dependency(nanobind 3 CONFIG)
find_dependency(Tilery CONFIG PATHS ${CMAKE_CURRENT_LIST_DIR}/../Tilery NO_DEFAULT_PATH)

function(tilery_add_python_module name)
  nanobind_add_module(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tilery::tilery)
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN/tilery/lib $ORIGIN/../tilery/lib)
  # So that the interpreter's own RPATH, which conda relies on, still chooses the C++ library.
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
endfunction()
