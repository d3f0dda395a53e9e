# Which folder may include which. Every build runs this script, and stops at an include that goes against an arrow.

cmake_minimum_required(VERSION 3.25)
if(NOT ROOT)
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH ROOT)
endif()

# layer(FOLDER... [USES prefix...]): the folders may include each other, and any path that starts with a prefix.
function(layer)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "USES")
  list(JOIN arg_UNPARSED_ARGUMENTS "|" own)
  list(PREPEND arg_USES "(${own})/[^/]+$")
  list(JOIN arg_USES "|" allowed)
  foreach(folder IN LISTS arg_UNPARSED_ARGUMENTS)
    set_property(GLOBAL PROPERTY allowed_in_${folder} "^(${allowed})")
  endforeach()
endfunction()

layer(support)
layer(abi)

layer(ir/core)
layer(ir/text USES ir/core/)
layer(ir/analysis USES ir/core/)
layer(ir/transforms USES ir/)

layer(frontend/tracer USES ir/core/ ir/analysis/)
layer(frontend/ops USES ir/core/ frontend/tracer/)

layer(derivatives USES ir/ frontend/tracer/structure)

layer(codegen USES abi/)
layer(codegen/llvm USES ir/core/)
layer(codegen/cpu USES abi/ ir/ codegen/artifact codegen/llvm/)
layer(codegen/gpu/target USES abi/gpu_models ir/core/)
layer(codegen/gpu/ptx USES ir/core/)
set(below_passes ir/ codegen/gpu/target/ codegen/gpu/analysis/)
layer(codegen/gpu/analysis USES ${below_passes})
foreach(stage prepare plan pipeline layout)
  layer(codegen/gpu/${stage} USES ${below_passes} codegen/gpu/passes)
endforeach()
layer(codegen/gpu/memory USES ${below_passes} codegen/gpu/passes codegen/gpu/layout/)
layer(codegen/gpu/emit USES ${below_passes} abi/ codegen/llvm/ codegen/gpu/ptx/)
layer(codegen/gpu USES ir/ codegen/artifact codegen/gpu/)

# Memory, streams and launches are ordered with each other, on either device, so they are one layer.
layer(runtime runtime/launch runtime/memory runtime/streams runtime/profile runtime/cpu runtime/cuda
      USES support/ abi/)
layer(runtime/export USES support/ abi/ runtime/)
layer(arrays USES support/ runtime/)

layer(jit/inspect USES support/ runtime/profile/ runtime/cuda/spills)
layer(jit/cache USES support/ abi/ ir/core/ codegen/artifact)
layer(jit/trace USES support/ ir/core/ ir/analysis/workload frontend/tracer/ derivatives/derive runtime/ jit/cache/ jit/inspect/)
layer(jit/tuning USES support/ runtime/ jit/cache/ jit/inspect/ jit/trace/)
layer(jit/no_compiler USES jit/trace/)
layer(jit/compile jit/cuda_cpp USES support/ abi/ ir/ frontend/tracer/ codegen/artifact codegen/cpu/compile
                                    codegen/gpu/compile codegen/gpu/target/ runtime/ jit/cache/ jit/inspect/ jit/trace/
                                    jit/tuning/)

foreach(top support abi ir frontend derivatives codegen runtime arrays jit)
  file(GLOB_RECURSE sources RELATIVE ${ROOT} ${ROOT}/${top}/*.[ch]pp)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    get_property(allowed GLOBAL PROPERTY allowed_in_${folder})
    if(NOT allowed)
      message(FATAL_ERROR "${folder} has no layer: give it one in cmake/Layers.cmake")
    endif()
    file(STRINGS ${ROOT}/${source} includes REGEX "^#include \"")
    list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
    list(FILTER includes EXCLUDE REGEX "${allowed}")
    if(includes)
      message(SEND_ERROR "${source} may not include ${includes}: see cmake/Layers.cmake")
    endif()
  endforeach()
endforeach()
