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
endfunction()
