tilery_component(jit
  SOURCES artifact_format.cpp autotune.cpp build_identity.cpp canonical.cpp code.cpp disk_cache.cpp dispatcher.cpp
          dump.cpp files.cpp hash.cpp linker.cpp parallel.cpp program.cpp toolkit.cpp trials.cpp winners.cpp
  USES runtime frontend ir gpu cpu tilery::llvm_libraries)
target_link_options(tilery_jit INTERFACE LINKER:--build-id=sha1)
