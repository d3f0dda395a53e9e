tilery_component(jit
  SOURCES artifact_format.cpp autotune.cpp build_identity.cpp canonical.cpp code.cpp disk_cache.cpp dispatcher.cpp
          dump.cpp files.cpp hash.cpp linker.cpp parallel.cpp program.cpp toolkit.cpp trials.cpp winners.cpp
  USES runtime frontend ir gpu cpu tilery::llvm_libraries)
target_link_options(tilery_jit INTERFACE LINKER:--build-id=sha1)

if(NOT TARGET tilery_gpu)
  file(CONFIGURE OUTPUT no_gpu.cpp CONTENT [[
#include <tilery/error.hpp>
#include "codegen/gpu/compile.hpp"
namespace tilery::codegen::gpu {
Target Target::named(std::string_view) { throw Error("this build has no GPU back end"); }
Target Target::for_device(int, int) { return named(""); }
Artifact compile(ir::Function, const Target&, const Observer&) { Target::named(""); return {}; }
}]])
  tilery_component(gpu SOURCES ${CMAKE_CURRENT_BINARY_DIR}/no_gpu.cpp USES ir)
endif()
