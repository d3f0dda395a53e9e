# Reading headers is most of a build's time and of the linter's, so a target's sources are compiled in batches. They
# must not share a private name.
function(tilery_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  # g++ takes the sources for headers, whose private types would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# tilery_component(NAME SOURCES file... [USES name...])
#
# Makes one folder into the static library tilery_NAME. USES names the other components, or any targets, that it may
# call.
function(tilery_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(tilery_${name} STATIC ${arg_SOURCES})
  target_include_directories(tilery_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM arg_USES PREPEND tilery_ REGEX "^(ir|frontend|llvm|gpu|cpu|runtime|jit)$")
  target_link_libraries(tilery_${name} PUBLIC fmt::fmt ${arg_USES})
  tilery_compile_together(tilery_${name})
endfunction()
